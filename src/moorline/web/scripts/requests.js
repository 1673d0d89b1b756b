// Talks to the server, and shows when it is stopped or has signed this browser out.

const isSignedOut = () => !document.getElementById("locked").hidden;

function setSignedOut(signedOut) {
  document.getElementById("locked").hidden = !signedOut;
  if (!signedOut) return;
  keepAllForms();
  app.replaceChildren();
  document.title = "Moorline";
}

function setOffline(offline) {
  document.getElementById("offline").hidden = !offline;
  app.classList.toggle("offline", offline);
}

// Sends a GET or, with `values`, a POST. An error from the server has its `status`, and a `notice` as HTML.
async function ask(address, values) {
  const key = localStorage.moorlineKey;
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const request = values ? { headers, method: "POST", body: JSON.stringify(values) } : { headers };
  const response = await fetch(address, request).catch(() => null);
  setOffline(!response);
  if (!response) throw new Error("The app does not answer.");
  if (response.status === 401) {
    if (key !== localStorage.moorlineKey) return ask(address, values); // Another tab has signed in meanwhile.
    setSignedOut(true);
    throw new Error("");
  }
  if (response.ok || response.headers.get("Content-Type")?.includes("html")) return response;
  const fault = { error: "Moorline failed. The cause is in app/server.log, in its home folder." };
  const { error, notice } = await response.json().catch(() => fault);
  const plainNotice = create("p", { className: "notice bad", textContent: error }).outerHTML;
  throw Object.assign(new Error(error), { status: response.status, notice: notice ?? plainNotice });
}

// Trades the code in a link for the key. A used code is no obstacle where this browser has the key already.
async function pair() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return;
  history.replaceState(null, "", location.pathname + location.search);
  const request = { method: "POST", headers: { Authorization: `Bearer ${code}` } };
  const response = await fetch("/pair", request).catch(() => null);
  if (response?.ok) localStorage.moorlineKey = (await response.json()).key;
}
