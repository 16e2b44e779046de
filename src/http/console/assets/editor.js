// Colours SQL, and runs the editor.
"use strict";

const KEYWORDS = new Set(
  `add aggregation all alter analyze and as asc between build by case cast create cross cube cubes delete derived desc
  dimension dimensions distinct drop else end exists explain external false filter from full group having hierarchy
  ilike in includes inner insert interval into is join joint left like limit mandatory measure measures not null offset
  on or order over partition right rollup segment select set show table then true union update using values view when
  where with`.split(/\s+/),
);
const TOKEN = /(--.*|\/\*[^]*?(?:\*\/|$))|('[^']*'?)|"[^"]*"?|([\p{L}_][\p{L}\d_$]*)|(\d+(?:\.\d+)?)/gu;
const LONGEST_COLOURED = 50_000;

function colour(element, sql) {
  const nodes = [];
  let done = 0;
  for (const token of sql.length > LONGEST_COLOURED ? [] : sql.matchAll(TOKEN)) {
    const [text, comment, string, word, numeral] = token;
    const isKeyword = word && KEYWORDS.has(word.toLowerCase());
    const className = (comment && "comment") || (string && "string") || (numeral && "numeral") || (isKeyword && "keyword");
    if (!className) continue;
    nodes.push(sql.slice(done, token.index), Object.assign(document.createElement("span"), { className, textContent: text }));
    done = token.index + text.length;
  }
  element.replaceChildren(...nodes, sql.slice(done));
}

function colourAll(root) {
  for (const element of root.querySelectorAll(".sql")) colour(element, element.textContent);
}

function startEditor(form) {
  const [text, result, cancel] = [form.elements.sql, document.getElementById("result"), form.elements.cancel];
  const announce = (words) => (document.getElementById("outcome").textContent = words);
  const say = (className, textContent) =>
    result.replaceChildren(Object.assign(document.createElement("p"), { className, textContent }));
  const redraw = () => {
    // The last line counts only if it has something in it.
    colour(form.querySelector("pre"), text.value + " ");
    if (text.value.length <= LONGEST_COLOURED) sessionStorage.setItem("sql", text.value);
  };
  const insert = (sql) => {
    text.focus();
    // Only this way can it be undone.
    if (!document.execCommand("insertText", false, sql)) text.setRangeText(sql, text.selectionStart, text.selectionEnd, "end");
    redraw();
  };
  const takeAddress = () => {
    const sql = new URLSearchParams(location.hash.slice(1)).get("sql");
    if (sql === null) return;
    history.replaceState(null, "", location.pathname);
    text.select();
    insert(sql);
  };
  text.value = sessionStorage.getItem("sql") ?? "";
  redraw();
  takeAddress();
  addEventListener("hashchange", takeAddress);
  text.addEventListener("input", redraw);

  form.addEventListener("formdata", ({ formData }) => {
    const selected = text.value.slice(text.selectionStart, text.selectionEnd);
    if (selected.trim()) formData.set("sql", selected);
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !cancel.hidden) cancel.click();
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit(form.elements.run);
  });
  document.addEventListener("click", ({ target }) => {
    const name = target.closest("[data-insert]")?.dataset.insert;
    if (name !== undefined) insert(name);
  });

  let clock, view;
  result.addEventListener("change", ({ target }) => (view = target.value));
  form.addEventListener("sending", () => {
    const began = Date.now();
    cancel.hidden = false;
    say("waiting", "Running…");
    clock = setInterval(() => (result.firstChild.textContent = `Running for ${Math.round((Date.now() - began) / 1000)} s…`), 1000);
  });
  form.addEventListener("sent", ({ detail: wasCanceled }) => {
    clearInterval(clock);
    if (document.activeElement === cancel) text.focus();
    cancel.hidden = true;
    if (view === "chart") result.querySelector("[value=chart]")?.click();
    if (wasCanceled) say("empty note", "The statement was canceled.");
    announce(wasCanceled ? "Canceled" : (document.getElementById("summary")?.textContent ?? ""));
  });
  // The server stops a statement whose client has hung up.
  cancel.addEventListener("click", () => requests.get(result)?.abort());
}
