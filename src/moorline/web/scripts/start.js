// Signs in and shows the first page.

async function showCurrentAddress() {
  await pair();
  await visit(location.href, { again: true });
}

addEventListener("popstate", showCurrentAddress);
addEventListener("pagehide", keepAllForms);
addEventListener("focus", refresh);
addEventListener("focus", () => all("[data-preview]").filter(hasChanges).forEach(previewSoon));
document.addEventListener("visibilitychange", refresh);
// After a restart, `moorline app` signs in a new tab. This one then carries on where it was.
addEventListener("storage", (event) => event.key === "moorlineKey" && isSignedOut() && showCurrentAddress());
showCurrentAddress().then(() => (refreshTimer = setTimeout(refresh, MIN_PAUSE_MS)));
