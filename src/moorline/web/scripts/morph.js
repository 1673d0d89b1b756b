// Brings the page in line with newer HTML, without disturbing the focus, scrolling or anything typed.
//   data-own    the script made or filled me, so leave me alone
//   data-shown  the version that I show. With data-hold a decision depends on it, so I change only on request.
//   data-cards  my children keep their places: new ones go last, and none is removed under the pointer

// The reader or the script sets these, so the server's values apply only at first.
const LOCAL_ATTRIBUTES = ["hidden", "open", "aria-busy", "readonly"];

// Two nodes with the same identity are the same thing at different times.
function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const { load, keep, post } = node.dataset;
  return [node.nodeName, node.id, node.classList[0], load, keep ?? post].join(" ");
}

const isOwn = (node) => node.dataset?.own !== undefined;

// With `force`, a held version is replaced too.
function morphChildren(parent, fresh, force) {
  const old = [...parent.childNodes].filter((node) => !isOwn(node) || node.id);
  const identities = old.map(identity);
  let position = 0;
  for (const node of [...fresh.childNodes]) {
    // White space matches only in place. Looking ahead for it would skip, and so remove, an element.
    const found = identities.indexOf(identity(node), position);
    if (found < 0 || (found > position && node.nodeType !== Node.ELEMENT_NODE)) {
      parent.insertBefore(node, old[position] ?? null);
      continue;
    }
    old.slice(position, found).forEach((skipped) => skipped.remove());
    morph(old[found], node, force);
    position = found + 1;
  }
  old.slice(position).forEach((left) => left.remove());
}

function morph(old, fresh, force) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (isOwn(old) || old.dataset.load) return; // A fragment is refreshed from its own address.
  if (!force && "hold" in old.dataset && old.dataset.shown !== fresh.dataset.shown) return announceChange(old);
  const isUntouchedField = old.matches("textarea, input") && !isChanged(old);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (LOCAL_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if ("cards" in old.dataset) morphCards(old, fresh, force);
  else morphChildren(old, fresh, force);
  if (isUntouchedField && isChanged(old)) resetField(old);
}

function morphCards(list, fresh, force) {
  const listed = new Map([...fresh.children].map((card) => [card.id, card]));
  for (const card of [...list.children]) {
    const current = listed.get(card.id);
    listed.delete(card.id);
    if (busy.has(card)) continue; // The list may know the result of its action before the reply arrives.
    if (current) {
      if (isSettled(card)) reopen(card);
      morph(card, current, force);
    } else if (!isSettled(card)) {
      // It was decided elsewhere, or only pushed to the next page. Its own fragment tells which.
      const fragment = card.querySelector("[data-load]");
      if (fragment) load(fragment);
      else card.remove();
    }
  }
  list.append(...listed.values());
}
