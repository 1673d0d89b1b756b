// Keeps what is typed in the browser's storage, so that it outlives links, reloads and restarts.
//   data-keep     store my changed fields under this name
//   data-version  the version that I edit. Typed text is sent with the version that it was typed against.
//   data-changes  send only my changed fields
//   data-preview  send me to this action whenever typing pauses, and show the reply

const draftPrefix = () => `moorlineDraft:${new URL(".", shownAddress || location.href).pathname}`;
const draftKey = (form) => draftPrefix() + form.dataset.keep;
const fieldsOf = (form) => all("[name]", form);
const fieldKey = (field) => field.id || field.name;
const stateOf = (field) => (field.type === "checkbox" ? "checked" : "value");
const typedAgainst = new WeakMap();
const restored = new WeakSet();

function defaultOf(field) {
  if (field.type === "checkbox") return field.defaultChecked;
  if (field.options) return (field.querySelector("[selected]") ?? field.options[0])?.value;
  return field.defaultValue;
}

const isChanged = (field) => field[stateOf(field)] !== defaultOf(field);
const hasChanges = (form) => fieldsOf(form).some(isChanged);
const resetField = (field) => (field[stateOf(field)] = defaultOf(field));

function draftOf(form) {
  const changed = fieldsOf(form).filter(isChanged);
  return {
    values: Object.fromEntries(changed.map((field) => [fieldKey(field), field[stateOf(field)]])),
    version: typedAgainst.get(form) ?? form.dataset.version,
    address: shownAddress,
    title: (form.closest("article")?.querySelector("h3") ?? app.querySelector("h1")).textContent,
  };
}

function keep(form) {
  if (!hasChanges(form)) {
    typedAgainst.delete(form);
    return localStorage.removeItem(draftKey(form));
  }
  const draft = draftOf(form);
  typedAgainst.set(form, draft.version);
  try {
    localStorage.setItem(draftKey(form), JSON.stringify(draft));
  } catch {
    toast("This browser's storage is full, so leaving the page would lose what you typed.", true);
  }
}

// Another tab may have saved or discarded a draft of the same name, which this tab still shows.
function keepAllForms() {
  all("[data-keep]").filter(hasChanges).forEach(keep);
}

function clear(form) {
  form.reset();
  if (form.dataset.keep) keep(form);
  if (form.matches(".editor")) form.hidden = true;
}

function fill(form, draft) {
  for (const field of fieldsOf(form)) {
    const value = draft.values[fieldKey(field)];
    const isOffered = !field.options || [...field.options].some((option) => option.value === value);
    if (value !== undefined && isOffered) field[stateOf(field)] = value;
  }
  if (!hasChanges(form)) return keep(form);
  typedAgainst.set(form, draft.version);
  form.hidden = false;
  form.dispatchEvent(new Event("input", { bubbles: true }));
}

function restoreForms() {
  for (const form of all("[data-keep]").filter((each) => !restored.has(each))) {
    restored.add(form);
    const draft = JSON.parse(localStorage.getItem(draftKey(form)));
    if (draft) fill(form, draft);
  }
  listUnsaved();
}

// Lists the text that waits on other pages, or whose page is gone.
function listUnsaved() {
  const list = document.getElementById("unsaved");
  if (!list) return;
  const here = all("[data-keep]").map(draftKey);
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(draftPrefix()) && !here.includes(key));
  if (list.dataset.keys === keys.sort().join()) return;
  list.dataset.keys = keys.join();
  list.replaceChildren(...keys.flatMap(unsavedEntry));
}

function unsavedEntry(key) {
  const { values, address, title } = JSON.parse(localStorage.getItem(key));
  const texts = Object.values(values).filter((value) => typeof value === "string");
  if (!texts.length) return [];
  const entry = fromTemplate("unsaved-entry");
  Object.assign(entry.querySelector("a"), { href: address, textContent: title });
  entry.querySelector("pre").textContent = texts.join("\n\n");
  entry.querySelector("button").onclick = () => {
    localStorage.removeItem(key);
    listUnsaved();
  };
  return [entry];
}

// Several ticked boxes of one name are sent as lines.
function valuesOf(form) {
  const data = new FormData(form);
  const isSent = (name) => !("changes" in form.dataset) || isChanged(form.elements[name]);
  const values = Object.fromEntries([...data.keys()].filter(isSent).map((name) => [name, data.getAll(name).join("\n")]));
  return { ...values, version: typedAgainst.get(form) ?? form.dataset.version };
}

function openEditor(button) {
  const editor = button.closest("article, [data-editable]").querySelector(".editor");
  editor.hidden = false;
  editor.elements.text.focus();
}

function cancelEditor(inside) {
  const editor = inside.closest(".editor");
  const draft = hasChanges(editor) && draftOf(editor);
  clear(editor);
  editor.closest("article, main").focus({ preventScroll: true });
  if (!draft) return;
  const notice = fromTemplate("cancelled");
  notice.querySelector("button").onclick = () => {
    notice.remove();
    fill(editor, draft);
  };
  showNotice(editor, notice);
}

let previewTimer;
function previewSoon(form) {
  clearTimeout(previewTimer);
  const timer = setTimeout(async () => {
    const reply = await ask(form.dataset.preview, valuesOf(form)).then(
      (response) => response.json(),
      (error) => ({ html: error.notice }),
    );
    const isLatest = timer === previewTimer && form.isConnected;
    if (isLatest && reply.html) document.getElementById(form.dataset.previewIn).replaceChildren(parsed(reply.html));
  }, 400);
  previewTimer = timer;
}

onEvent("input", "[data-keep]", keep);
onEvent("input", "[data-preview]", previewSoon);
onEvent("click", "[data-edit]", openEditor);
onEvent("click", "[data-cancel]", cancelEditor);
onEvent("change", "[data-submit]", (field) => field.form.requestSubmit());
onEvent("click", "[data-tick-all]", (button) => {
  const boxes = all("[type=checkbox]", button.form);
  const tick = boxes.some((box) => !box.checked);
  boxes.forEach((box) => (box.checked = tick));
  keep(button.form);
});
