// The server renders everything. These scripts fetch its HTML with the key, and give `data-` attributes their
// meaning; each file lists the ones that it handles. They are served as one script, in the order of `SCRIPTS`.
"use strict";

const app = document.getElementById("app"); // The static dashboard has none.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

function onEvent(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// Parses HTML, and puts its times in the reader's time zone.
function parsed(html) {
  const fragment = create("template", { innerHTML: html }).content;
  for (const time of all("time[datetime]", fragment)) {
    const moment = new Date(time.dateTime);
    const day = moment.toDateString() === new Date().toDateString() ? {} : { dateStyle: "short" };
    time.textContent = moment.toLocaleString([], { ...day, timeStyle: "medium", hourCycle: "h23" });
  }
  return fragment;
}

let toastTimer;
function toast(text, bad = false) {
  const box = document.getElementById("toast");
  box.textContent = text;
  box.className = bad ? "bad" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.textContent = ""), 3000 + 80 * text.length);
}

// Pointing at a node of a drawing fades the lines that do not touch it.
for (const type of ["pointerover", "focusin"])
  onEvent(type, ".drawing", (drawing, event) => {
    const node = event.target.closest("[data-node]")?.dataset.node;
    for (const line of all("[data-ends]", drawing))
      line.classList.toggle("faint", Boolean(node) && !line.dataset.ends.split(" ").includes(node));
  });
