// The server renders everything. This fetches its HTML with the key, and gives `data-` attributes their meaning:
//   data-load     replace me with this fragment: after data-wait milliseconds, or else when I near the screen
//   data-post     send my form to this action, after data-confirm, and say data-busy meanwhile
//   data-preview  send my form to this action whenever typing pauses
//   data-source   I was loaded from this fragment;  data-refresh: load my fragment, or else the page, again
//   data-key      this key presses or focuses me;  data-card: j and k move between these
"use strict";

const app = document.getElementById("app"); // The static dashboard has none.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const onEvent = (type, selector, handle) =>
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });

let toastTimer;
function toast(text, bad = false) {
  const box = document.getElementById("toast");
  box.textContent = text;
  box.className = bad ? "bad" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.textContent = ""), 3000 + 80 * text.length);
}

function lock(locked) {
  document.getElementById("locked").hidden = !locked;
  if (!locked) return;
  app.replaceChildren();
  document.title = "Moorline";
}

async function ask(address, values, key = localStorage.moorlineKey) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const request = values ? { headers, method: "POST", body: JSON.stringify(values) } : { headers };
  const response = await fetch(address, request).catch(() => {
    throw new Error("The app does not answer. Start it with: moorline app");
  });
  if (response.status === 401) {
    lock(true);
    throw new Error("");
  }
  if (!response.ok && !response.headers.get("Content-Type").includes("html")) {
    const fault = { error: "Moorline failed. The cause is in app/server.log, in its home folder." };
    const { error, conflict } = await response.json().catch(() => fault);
    throw Object.assign(new Error(error), { conflict });
  }
  return response;
}

// A plan takes minutes to draft, so it waits for its page while the user looks at others.
const drafts = new Map();

let visits = 0;
async function visit(address, { again = false } = {}) {
  const number = ++visits;
  document.body.ariaBusy = "true";
  try {
    const response = await ask(address);
    const html = await response.text();
    if (number !== visits) return;
    history[again || response.url === location.href ? "replaceState" : "pushState"](null, "", response.url);
    const field = document.activeElement.closest(".filters") && document.activeElement.name;
    const badge = document.getElementById("waiting")?.textContent;
    lock(false);
    app.innerHTML = html;
    all("#waiting").forEach((element) => (element.textContent = badge ?? ""));
    document.title = `${app.querySelector("h1").textContent} · Moorline`;
    if (drafts.has(location.pathname)) show(drafts.get(location.pathname));
    if (!again) scrollTo(0, 0);
    const focus = (field && app.querySelector(`[name=${field}]`)) || app.querySelector("main");
    focus.focus({ preventScroll: true });
    wake();
  } catch (error) {
    toast(error.message, true);
  } finally {
    if (number === visits) document.body.ariaBusy = null;
  }
}

const timers = new WeakMap();
function loadAfter(wait, element) {
  clearTimeout(timers.get(element));
  timers.set(element, setTimeout(load, wait, element));
}

const nearScreen = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach(({ target }) => load(target)),
  { rootMargin: "800px" },
);

function wake() {
  for (const time of all("time[datetime]")) {
    const moment = new Date(time.dateTime);
    const day = moment.toDateString() === new Date().toDateString() ? {} : { dateStyle: "short" };
    time.textContent = moment.toLocaleString([], { ...day, timeStyle: "medium", hourCycle: "h23" });
    time.removeAttribute("datetime");
  }
  for (const element of all("[data-load]").filter((each) => !timers.has(each))) {
    timers.set(element, 0);
    if (element.dataset.wait) loadAfter(element.dataset.wait, element);
    else nearScreen.observe(element);
  }
}

async function load(element, address = element.dataset.load) {
  nearScreen.unobserve(element);
  if (!element.isConnected) return;
  const repeats = element.dataset.wait > 0;
  try {
    const html = repeats && document.hidden ? null : await (await ask(address)).text();
    // Unchanged content is left alone, so that it keeps the focus.
    if (repeats && (html === null || parsed(html).firstElementChild?.isEqualNode(element)))
      loadAfter(element.dataset.wait, element);
    else if (element.isConnected) replace(element, html);
  } catch (error) {
    if (repeats) return loadAfter(5000, element);
    element.className = "notice bad";
    element.textContent = error.message;
  }
}

function parsed(html) {
  return Object.assign(document.createElement("template"), { innerHTML: html }).content;
}

function replace(element, html) {
  const log = element.closest(".log");
  const atEnd = log && log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  const fragment = parsed(html);
  const [focus, finished] = ["[autofocus]", "[data-reload]"].map((name) => fragment.querySelector(name));
  element.replaceWith(fragment);
  if (atEnd) log.scrollTop = log.scrollHeight;
  if (finished) visit(location.href, { again: true });
  focus?.focus();
  // The first card takes the focus, once it is known which that is.
  if (document.activeElement.matches("main")) app.querySelector("article, #inbox.loading")?.focus({ preventScroll: true });
  wake();
}

// The page keeps its old version until the person asks for the new one, so a second key press decides nothing.
function showConflict(button, html) {
  const owner = button.closest("[data-source]") ?? app.querySelector("main");
  owner.querySelector(".conflict")?.remove();
  placeConflict(owner, parsed(html).firstElementChild);
}

function placeConflict(owner, notice) {
  const heading = owner.querySelector(":scope > .heading");
  if (heading) heading.after(notice);
  else owner.prepend(notice);
  notice.focus();
}

// Loads the current version of a card or page. The notice stays, and so does anything that was typed.
async function refresh(button) {
  const notice = button.closest(".conflict");
  const [card, fragment] = [button.closest("article"), button.closest("[data-source]")];
  const findOwner = () => card?.querySelector("[data-source]") ?? app.querySelector("main");
  const typed = all("textarea, input:not([type=checkbox])", findOwner()).filter((field) => field.value !== field.defaultValue);
  if (fragment) await load(fragment, fragment.dataset.source);
  else await visit(location.href, { again: true });
  const owner = findOwner();
  if (owner.contains(button)) return; // It could not be loaded.
  button.parentElement.remove();
  for (const field of typed) {
    const current = owner.querySelector(`form [name=${field.name}]`);
    if (current) {
      current.value = field.value;
      current.form.hidden = false;
    } else notice.append(field); // Its form is gone, but the text can still be copied.
  }
  placeConflict(owner, notice);
}

function valuesOf(form) {
  const changed = (name) => form.elements[name].value !== form.elements[name].defaultValue;
  return Object.fromEntries([...new FormData(form)].filter(([name]) => !("changes" in form.dataset) || changed(name)));
}

const busy = new WeakSet();
async function act(button, address, values = {}) {
  const [card, label] = [button.closest("article"), [...button.childNodes]];
  const [owner, page] = [card ?? button.parentElement, location.pathname];
  if (busy.has(owner) || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  busy.add(owner);
  button.ariaBusy = "true";
  if (button.dataset.busy) button.textContent = button.dataset.busy;
  try {
    const reply = await (await ask(address, values)).json();
    if (reply.html) {
      drafts.set(page, reply.html);
      return page === location.pathname ? show(reply.html) : toast("The plan is ready in the Room.");
    }
    if (button.closest("#plan")) drafts.delete(page);
    const notes = reply.notes.join(" ");
    toast(notes ? `${reply.said}. ${notes}` : reply.said);
    if (!button.isConnected) return;
    if (card) settle(card, reply.said);
    else await visit(reply.go || location.href, { again: !reply.go });
    // A toast fades, so a warning also stays on the page.
    const notice = Object.assign(document.createElement("p"), { className: "notice warn", textContent: notes });
    if (notes) (card ?? app.querySelector("main > .heading"))?.after(notice);
  } catch (error) {
    if (error.conflict && button.isConnected) showConflict(button, error.conflict);
    else toast(error.message, true);
  } finally {
    busy.delete(owner);
    button.ariaBusy = null;
    button.replaceChildren(...label);
  }
}

// A fragment takes the place of the element with its id.
function show(html) {
  const old = document.getElementById(parsed(html).firstElementChild.id);
  if (old) replace(old, html);
}

// A decided card shrinks to one line, and the next takes the focus.
function settle(card, said) {
  const cards = all("[data-card]");
  const next = cards[cards.indexOf(card) + 1] ?? cards[cards.indexOf(card) - 1];
  const badge = Object.assign(document.createElement("span"), { className: "badge plain", textContent: said });
  const count = card.parentElement.querySelector(".count");
  count.textContent = (count.textContent.replaceAll(",", "") - 1).toLocaleString("en");
  // The list has lost an entry, so its next page starts one earlier.
  for (const link of all(":scope > .pager [rel=next]", card.parentElement))
    link.search = link.search.replace(/\d+/, (start) => start - 1);
  card.replaceChildren(card.querySelector("h3"), badge);
  card.classList.add("settled");
  delete card.dataset.card;
  focusCard(next);
  load(document.getElementById("waiting"));
}

function focusCard(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

function toggleEditor(inside) {
  const owner = inside.closest("article, [data-editable]");
  const editor = owner.querySelector(".editor");
  editor.hidden = !editor.hidden;
  (editor.hidden ? owner : editor.elements.text).focus();
}

onEvent("click", "a[href]", (link, event) => {
  if (!app || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const into = link.closest("[data-into]")?.dataset.into;
  if (link.origin !== location.origin || link.closest(".prose")) open(link.href, "_blank", "noreferrer");
  else if (into) load(document.getElementById(into), link.href).then(() => focusCard(all(`#${into} article`)[0]));
  else visit(link.href);
});
onEvent("click", "button[type=button][data-post]", (button) => act(button, button.dataset.post));
onEvent("click", "[data-refresh]", refresh);
onEvent("click", "[data-edit]", toggleEditor);
onEvent("change", "[data-submit]", (field) => field.form.requestSubmit());
onEvent("submit", "form", (form, event) => {
  event.preventDefault();
  const button = event.submitter ?? form.querySelector("button");
  if (form.dataset.post && !button) return;
  const given = [...new FormData(form)].filter(([, value]) => value);
  if (form.dataset.post) act(button, button.dataset.post ?? form.dataset.post, valuesOf(form));
  else visit(`${form.getAttribute("action")}?${new URLSearchParams(given)}`);
});

let previewTimer;
onEvent("input", "[data-preview]", (form) => {
  clearTimeout(previewTimer);
  const timer = (previewTimer = setTimeout(async () => {
    try {
      const reply = await (await ask(form.dataset.preview, valuesOf(form))).json();
      if (timer === previewTimer && form.isConnected) show(reply.html);
    } catch (error) {
      toast(error.message, true);
    }
  }, 500));
});

onEvent("keydown", "body", (_, event) => {
  const { key, target } = event;
  const command = event.ctrlKey || event.metaKey;
  if (key === "Enter" && command) return target.form?.requestSubmit();
  if (key === "Escape") return target.closest(".editor") ? toggleEditor(target) : target.blur();
  if (command || event.altKey || key.length > 1 || target.closest("input, textarea, select, .editor")) return;
  const [cards, card] = [all("[data-card]"), target.closest("[data-card]")];
  if (key === "j" || key === "k") return focusCard(cards[card ? cards.indexOf(card) + (key === "j" ? 1 : -1) : 0]);
  // A card's keys work only while it has the focus, and a held key decides nothing.
  const reachable = (element) => element.offsetParent && [null, card].includes(element.closest("[data-card]"));
  const control = all("[data-key]").find((element) => element.dataset.key === key && reachable(element));
  if (!control || event.repeat) return;
  event.preventDefault();
  if (control.matches("input, textarea")) control.focus();
  else control.click();
});

for (const type of ["pointerover", "focusin"])
  onEvent(type, ".drawing", (drawing, event) => {
    const node = event.target.closest("[data-node]")?.dataset.node;
    for (const line of all("[data-ends]", drawing))
      line.classList.toggle("faint", Boolean(node) && !line.dataset.ends.split(" ").includes(node));
  });

onEvent("click", "[data-copy]", async (button) => {
  getSelection().selectAllChildren(button.previousElementSibling);
  await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  toast("Copied");
});
onEvent("input", "[data-filter]", (field) => {
  const words = field.value.toLowerCase().split(/\s+/);
  for (const row of all(".rows > *, tbody > tr")) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  for (const section of all("main > section"))
    section.hidden = Boolean(field.value) && !section.querySelector(":is(.rows, tbody) > :not([hidden])");
});

async function signIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  history.replaceState(null, "", location.pathname + location.search);
  // A used code is no obstacle where this browser has the key already.
  const paired = code && (await ask("/pair", {}, code).catch(() => null));
  if (paired) localStorage.moorlineKey = (await paired.json()).key;
  await visit(location.href, { again: true });
}

if (app) {
  addEventListener("popstate", signIn);
  signIn();
}
