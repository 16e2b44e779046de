
// Sends forms without leaving the page, and keeps pages current.
//
// data-send     on a form: fetch it, and put the reply in the element that this names, or show its toast.
// data-auto     on a form: send it after each change.
// data-eager    on a form: send it at once, and again whenever this value changes.
// data-stay     on a link or a search form: update the page in place.
// data-keep     on an element: an update leaves what is in it alone.
// data-load     on <details>: fetch its content when it is first opened.
// data-open     on a button: open this dialog.
// data-refresh  on <main>: the seconds until it is fetched again.

const main = document.getElementById("main");
const toasts = document.getElementById("toasts");
/** The request under way for each element that a reply is to go in. */
const requests = new WeakMap();
const eagerlySent = new WeakMap();
let refreshTimer, typingTimer;

/** Makes the children of `old` like those of `fresh`. What stays keeps its focus and its scroll position. */
function morph(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, at) => {
    const named = node.id && [...old.children].find((child) => child.id === node.id);
    while (named && old.childNodes[at] !== named) old.childNodes[at].remove();
    const here = old.childNodes[at];
    if (!here || (here.id && here.id !== node.id)) return old.insertBefore(node, here ?? null);
    if (here.nodeName !== node.nodeName || here.id !== node.id) return here.replaceWith(node);
    if (node.nodeType !== Node.ELEMENT_NODE) return here.data === node.data || (here.data = node.data);
    if (here.hasAttribute("data-keep") || here.hasAttribute("aria-busy")) return;
    const value = node.value;
    for (const name of here.getAttributeNames()) if (!node.hasAttribute(name)) here.removeAttribute(name);
    for (const { name, value } of node.attributes) if (here.getAttribute(name) !== value) here.setAttribute(name, value);
    morph(here, node);
    if (here.type === "checkbox") here.checked = node.checked;
    else if (here.matches("select, input:not(:focus)")) here.value = value;
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/** The reply as a document, with its alert if it failed. Nothing, if a later request for `place` has replaced this one. */
async function load(place, address, options) {
  requests.get(place)?.abort();
  const request = new AbortController();
  requests.set(place, request);
  try {
    const response = await fetch(address, { ...options, signal: request.signal });
    if (response.redirected) return location.assign(`/login?next=${encodeURIComponent(location.pathname + location.search)}`);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    colourAll(page);
    if (response.ok) return { page };
    const textContent = `The server answered with status ${response.status}.`;
    return { alert: page.querySelector("div.alert") ?? element("div", { className: "alert", role: "alert", textContent }) };
  } catch {
    if (request.signal.aborted) return;
    return { alert: element("div", { className: "alert", role: "alert", textContent: "The server cannot be reached." }) };
  } finally {
    if (requests.get(place) === request) requests.delete(place);
  }
}

function showToast(textContent) {
  const toast = toasts.appendChild(element("p", { className: "toast", textContent }));
  setTimeout(() => toast.remove(), 5000);
}

function showAlert(alert) {
  if (toasts.querySelector(".alert")?.firstChild.textContent === alert.firstChild.textContent) return;
  toasts.querySelector(".alert")?.remove();
  alert.append(element("button", { className: "quiet", ariaLabel: "Dismiss", textContent: "×", onclick: () => alert.remove() }));
  toasts.append(alert);
}

async function refresh(address = location.href) {
  clearTimeout(refreshTimer);
  history.replaceState(null, "", address);
  const reply = await load(main, address);
  if (!reply) return;
  if (reply.alert) {
    reply.alert.classList.add("outage");
    showAlert(reply.alert);
  } else {
    toasts.querySelector(".outage")?.remove();
    const fresh = reply.page.getElementById("main");
    main.dataset.refresh = fresh.dataset.refresh ?? "";
    morph(main, fresh);
  }
  scheduleRefresh();
}

function scheduleRefresh() {
  const isInUse = () => document.hidden || !getSelection().isCollapsed || document.activeElement.matches("select");
  clearTimeout(refreshTimer);
  if (main.dataset.refresh) refreshTimer = setTimeout(() => (isInUse() ? scheduleRefresh() : refresh()), main.dataset.refresh * 1000);
}

function sendEagerForms() {
  for (const form of document.querySelectorAll("[data-eager]")) {
    if (eagerlySent.get(form) !== form.dataset.eager) send(form);
    eagerlySent.set(form, form.dataset.eager);
  }
}

async function send(form, button) {
  const fields = new URLSearchParams(new FormData(form));
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action");
  if ("stay" in form.dataset) return refresh(`${address}?${fields}`);
  if (button?.ariaBusy) return;
  const place = form.dataset.send ? document.querySelector(form.dataset.send) : form;
  const waiting = [button, place === form ? null : place].filter(Boolean);
  // What a button started is seen to its end, whatever is typed meanwhile.
  const owner = button?.hasAttribute("formaction") ? button : place;
  for (const part of waiting) part.ariaBusy = true;
  form.dispatchEvent(new CustomEvent("sending"));
  const isPost = form.getAttribute("method") === "post";
  const reply = await (isPost ? load(owner, address, { method: "POST", body: fields }) : load(owner, `${address}?${fields}`));
  if (button) button.ariaBusy = null;
  if (!requests.has(place)) place.ariaBusy = null;
  const toast = reply?.page?.querySelector(".toast");
  form.closest("dialog")?.close();
  if (reply?.page) toasts.querySelector(".alert")?.remove();
  if (toast?.dataset.go) {
    sessionStorage.setItem("toast", toast.textContent);
    location.assign(toast.dataset.go);
  } else if (toast) {
    showToast(toast.textContent);
    refresh();
  } else if (reply?.alert) {
    place.contains(form) ? showAlert(reply.alert) : place.replaceChildren(reply.alert);
  } else if (reply) {
    morph(place, reply.page.body);
    sendEagerForms();
  }
  form.dispatchEvent(new CustomEvent("sent", { detail: !reply }));
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-send], [data-stay]")) return;
  event.preventDefault();
  clearTimeout(typingTimer);
  send(event.target, event.submitter);
});

document.addEventListener("input", ({ target }) => {
  if (!target.form?.hasAttribute("data-auto")) return;
  // A reply to the form as it was would undo this change.
  requests.get(target.form.dataset.send ? document.querySelector(target.form.dataset.send) : main)?.abort();
  clearTimeout(refreshTimer);
  clearTimeout(typingTimer);
  typingTimer = setTimeout(send, target.matches("select, [type=checkbox]") ? 0 : 200, target.form);
});

document.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-open]");
  if (opener) document.querySelector(opener.dataset.open).showModal();
  const link = event.target.closest("a[data-stay]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  refresh(link.href);
});

async function loadDetails({ target }) {
  const place = target.lastElementChild;
  if (!target.dataset.load || !target.open) return;
  const reply = await load(place, target.dataset.load);
  if (reply) reply.page ? morph(place, reply.page.body) : place.replaceChildren(reply.alert);
}
document.addEventListener("toggle", loadDetails, true);

if (document.querySelector(".login")) sessionStorage.clear();
if (document.forms.editor) startEditor(document.forms.editor);
if (sessionStorage.toast) showToast(sessionStorage.toast);
sessionStorage.removeItem("toast");
colourAll(document);
sendEagerForms();
scheduleRefresh();
