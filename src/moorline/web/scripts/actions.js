// Sends actions, and shows what came of them.
//   data-post     send my form, if any, to this action, after data-confirm, and say data-busy meanwhile
//   data-settles  an action in me decides me: I shrink to one line, and the page stays
//   data-refresh  load the current version of my card or page

const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const ownerOf = (element) => element.closest("[data-settles]") ?? app.querySelector("main");
const noticeIn = (owner) => owner.querySelector(":scope > .outcome");
const isSettled = (card) => card.classList.contains("settled");

// A card or page has one such notice. Unlike a toast, it stays until the next action.
function showNotice(near, notice) {
  const owner = ownerOf(near);
  noticeIn(owner)?.remove();
  notice.classList.add("outcome");
  notice.dataset.own = "";
  owner.firstElementChild.after(notice);
}

// The old version stays until the person asks for the new one, so a key press decides nothing unseen.
function announceChange(held) {
  if (!noticeIn(ownerOf(held))?.querySelector("[data-refresh]")) showNotice(held, fromTemplate("changed"));
}

async function loadCurrentVersion(button) {
  const owner = ownerOf(button);
  if (owner.matches("main")) await visit(location.href, { again: true });
  else await load(owner.querySelector("[data-load]"), { force: true });
  if (!owner.isConnected || app.classList.contains("offline")) return;
  for (const form of all("[data-keep]", owner)) {
    typedAgainst.delete(form);
    keep(form);
  }
  owner.focus({ preventScroll: true });
  // A diff of what changed stays, to help with combining the two.
  const notice = owner.querySelector(":scope > .conflict");
  (notice?.querySelector(".code") ? notice.querySelector(".actions") : notice)?.remove();
}

const busy = new WeakSet();
let latestUndo = "";

// The form is cleared when the reply arrives, so anything typed meanwhile would be lost.
async function send(address, form, owner) {
  const fields = form ? fieldsOf(form) : [];
  busy.add(owner);
  fields.forEach((field) => (field.readOnly = true));
  epoch++;
  try {
    return await (await ask(address, form ? valuesOf(form) : {})).json();
  } finally {
    epoch++;
    fields.forEach((field) => (field.readOnly = false));
    busy.delete(owner);
  }
}

async function act(button, address, form = null) {
  const card = button.closest("[data-settles]");
  const owner = card ?? button.parentElement;
  const isPending = busy.has(owner) || (!card && button.ariaBusy); // A card's undo works while its list refreshes.
  if (isPending || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  button.ariaBusy = "true";
  const [beganOn, key] = [visits, form?.dataset.keep && draftKey(form)];
  try {
    const done = await send(address, form, owner);
    if (key) localStorage.removeItem(key);
    toast(done.said);
    latestUndo = done.undo || latestUndo;
    if (beganOn !== visits) return showOutcome(app.querySelector("main"), done);
    if (form) clear(form);
    await (card ? finishOnCard(card, button, done) : finishOnPage(done));
  } catch (error) {
    if (!error.notice || !owner.isConnected) return toast(error.message, true);
    const notice = parsed(error.notice).firstElementChild;
    showNotice(owner, notice);
    // After a slow reply the reader may have moved on, and must not be pulled back.
    if (ownerOf(owner).contains(document.activeElement)) notice.scrollIntoView({ block: "nearest" });
    else toast(error.message, true);
  } finally {
    button.ariaBusy = null;
  }
}

function showOutcome(near, done) {
  if (near && done.notice) showNotice(near, parsed(done.notice).firstElementChild);
}

async function finishOnPage(done) {
  noticeIn(app.querySelector("main"))?.remove();
  const target = new URL(done.go || location.href, location.href).href;
  await visit(target, { again: target === location.href });
  showOutcome(app.querySelector("main"), done);
  refreshFragments().catch(() => {});
}

async function finishOnCard(card, button, done) {
  const list = card.closest("[data-load]");
  const refreshList = () => (list ? load(list) : refreshPage());
  // An undo brings back the very HTML that was last seen. The entry itself stays, or a reply from before this
  // action would count as the first, and reopen the card.
  lastHtml.set(list ?? app, null);
  if (isSettled(card) && button.matches("[data-undo]")) {
    reopen(card);
    card.focus({ preventScroll: true });
    return refreshList();
  }
  all("[data-keep]", card).forEach(clear);
  settle(card, done.said, done.undo);
  if (done.notes.length) showOutcome(card, done);
  const laterCard = () => all("[data-card]", card.parentElement).find((other) => follows(other, card));
  // The list fills up from its next page, which must happen before the focus can leave its last card.
  const refreshed = refreshList();
  if (!laterCard()) await refreshed;
  const cards = all("[data-card]").filter((other) => !isSettled(other));
  if (document.activeElement === card) focusCard(cards.find((other) => follows(other, card)) ?? cards.at(-1));
}

const follows = (later, earlier) =>
  !isSettled(later) && Boolean(earlier.compareDocumentPosition(later) & Node.DOCUMENT_POSITION_FOLLOWING);

function settle(card, said, undo) {
  const line = fromTemplate("decided");
  line.querySelector(".badge").textContent = said;
  if (undo) line.querySelector("[data-undo]").dataset.post = undo;
  else line.querySelector("[data-undo]").remove();
  if (card.contains(document.activeElement)) card.focus({ preventScroll: true });
  noticeIn(card)?.remove();
  card.classList.add("settled");
  card.append(line);
}

function reopen(card) {
  card.classList.remove("settled");
  all(":scope > [data-own]", card).forEach((own) => own.remove());
  const fragment = card.querySelector("[data-load]");
  if (fragment) load(fragment, { force: true });
}

// The card's subject was decided elsewhere. Typed text stays in view, beside the reason.
function withdraw(card, noticeHtml) {
  if (isSettled(card) || busy.has(card)) return;
  if (!all("[data-keep]", card).some(hasChanges)) settle(card, "No longer waiting");
  else if (!noticeIn(card)) showNotice(card, parsed(noticeHtml).firstElementChild);
}

// The second click of a double click would land on whatever has taken the button's place.
onEvent("click", "button", (button, event) => {
  if (event.detail > 1 && (button.dataset.post || button.form?.dataset.post)) event.preventDefault();
  else if (button.type === "button" && button.dataset.post) act(button, button.dataset.post);
});
onEvent("click", "[data-refresh]", loadCurrentVersion);
onEvent("submit", "form", (form, event) => {
  event.preventDefault();
  const button = event.submitter ?? form.querySelector("button:not([type=button])");
  const given = [...new FormData(form)].filter(([, value]) => value);
  if (!form.dataset.post) visit(`${form.getAttribute("action")}?${new URLSearchParams(given)}`);
  else if (button) act(button, button.dataset.post ?? form.dataset.post, form);
});
