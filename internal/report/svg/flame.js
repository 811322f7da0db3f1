// Zoom, search and keyboard control. It redraws what frames.go drew, by the
// same rules, and puts names into the page as text nodes only.
"use strict";
for (const svg of document.querySelectorAll("svg.flame")) {
  const data = JSON.parse(svg.querySelector("metadata").textContent);
  const { top, pageWidth, left, span, rowHeight, charWidth, minDrawn, minPinned, minDeep, maxRows } = data.layout;
  const graph = svg.querySelector(".graph");
  const deeper = graph.querySelector(".note");
  const help = "Click a frame to zoom. In the graph, arrow keys move, Enter zooms and Escape resets.";

  const path = [];
  for (const [depth, name, kind, after, before, pin] of data.nodes) {
    const parent = path[depth - 1];
    path[depth] = { depth, name: data.strings[name], kind: data.strings[kind], after, before, width: after + before, pin, parent, children: [] };
    parent?.children.push(path[depth]);
  }
  const root = path[0];
  let zoomed = root;
  let cursor = root;
  let shown = new Map(); // from node to element
  const nodeOf = new WeakMap();

  const maker = (namespace) => (tag, attributes, ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  };
  const shape = maker("http://www.w3.org/2000/svg");
  const control = maker("http://www.w3.org/1999/xhtml");
  const search = control("input", { type: "search", placeholder: "Search ( / )", "aria-label": "Search frames" });
  const reset = control("button", { type: "button" }, "Reset zoom");
  const status = control("output", { "aria-live": "polite" });
  svg.querySelector(".tools").replaceChildren(
    shape("foreignObject", { x: -2, width: span + 2, height: 28 }, control("div", { class: "bar" }, search, reset, status)));
  graph.setAttribute("tabindex", "0");
  graph.setAttribute("role", "application");
  graph.setAttribute("aria-label", "Frames. " + help);

  function amount({ after, before }) {
    const figure = (units) => String(Number((units * data.unit).toPrecision(2)));
    if (data.differential) return `${figure(before)} → ${figure(after)} cores`;
    if (after === 0) return "no samples";
    return `${figure(after)} ${data.cores ? "cores" : "s"}, ${((100 * after) / root.width).toFixed(1)}%`;
  }

  const describe = (node) => `${amount(node)}: ${node.name}`;
  const matches = (node) => search.value !== "" && node.name.toLowerCase().includes(search.value.toLowerCase());

  function label(node, chars) {
    if (chars < 4) return "";
    let name = node.name;
    if (!["group", "trigger", "part"].includes(node.kind)) {
      name = name.slice(name.lastIndexOf("/") + 1);
      for (const separator of [".", ")."]) {
        if (name.length > chars && name.includes(separator)) name = name.slice(name.indexOf(separator) + separator.length);
      }
    }
    return name.length > chars ? name.slice(0, chars - 1) + "…" : name;
  }

  function frame(node, x, width, extra) {
    const y = node.depth * rowHeight;
    const element = shape("g", { class: `${node.kind} ${extra} ${matches(node) ? "match" : ""}` },
      shape("title", {}, describe(node)),
      shape("rect", { x, y, width: Math.max(width - 0.6, 0.6), height: rowHeight - 1, rx: 2 }));
    const text = label(node, Math.floor((width - 6) / charWidth));
    if (text) element.append(shape("text", { x: x + 4, y: y + 12 }, text));
    nodeOf.set(element, node);
    shown.set(node, element);
    if (node.pin <= 0) return [element];
    return [element, shape("g", { class: "pin" },
      shape("circle", { cx: x - 11, cy: y + 8, r: 8 }), shape("text", { x: x - 11, y: y + 11.5 }, String(node.pin)))];
  }

  function draw() {
    const scale = zoomed.width > 0 ? span / zoomed.width : 0;
    const deep = (node) => node.pin || (node.width * scale >= minDeep && (zoomed !== root || node.depth < maxRows));
    const deepest = (node) => node.children.filter(deep).reduce((most, child) => Math.max(most, deepest(child)), node.depth);
    const rows = deepest(zoomed) + 1;
    const plain = document.createDocumentFragment();
    const pinned = document.createDocumentFragment();
    shown = new Map();
    for (let node = zoomed.parent; node; node = node.parent) plain.append(...frame(node, left, span, "above"));
    (function place(node, x) {
      const width = node.width * scale;
      if (node.pin) pinned.append(...frame(node, x, Math.max(width, minPinned), ""));
      else if (width >= minDrawn && node.depth < rows) plain.append(...frame(node, x, width, ""));
      else return;
      for (const child of node.children) {
        place(child, x);
        x += child.width * scale;
      }
    })(zoomed, left);
    graph.replaceChildren(plain, pinned);
    if (deeper && zoomed === root) graph.append(deeper);
    graph.classList.toggle("searching", search.value !== "");
    const height = top + (rows + 1) * rowHeight;
    svg.setAttribute("height", height);
    svg.setAttribute("viewBox", `0 0 ${pageWidth} ${height}`);
    reset.disabled = zoomed === root;
    if (!shown.has(cursor)) cursor = zoomed;
    shown.get(cursor)?.classList.add("cursor");
    summarize();
  }

  // A match inside a match is counted once.
  function summarize() {
    if (search.value === "") {
      status.textContent = zoomed === root ? help : describe(zoomed);
      return;
    }
    const total = { after: 0, before: 0, found: false };
    (function add(node) {
      if (!matches(node)) return node.children.forEach(add);
      total.after += node.after;
      total.before += node.before;
      total.found = true;
    })(root);
    status.textContent = total.found ? `Matched ${amount(total)}` : "No frame matches.";
  }

  function zoom(node) {
    if (!node || node.width === 0) return;
    zoomed = cursor = node;
    draw();
  }

  function move(node) {
    if (!shown.has(node)) return;
    shown.get(cursor)?.classList.remove("cursor");
    cursor = node;
    shown.get(cursor).classList.add("cursor");
    shown.get(cursor).scrollIntoView({ block: "nearest" });
    status.textContent = describe(cursor);
  }

  function sideways(step) {
    const x = (node) => Number(shown.get(node).querySelector("rect").getAttribute("x"));
    const row = [...shown.keys()].filter((node) => node.depth === cursor.depth).sort((a, b) => x(a) - x(b) || a.width - b.width);
    move(row[row.indexOf(cursor) + step]);
  }

  function clear() {
    search.value = "";
    zoom(root);
  }

  const keys = {
    ArrowUp: () => move(cursor.parent),
    ArrowDown: () => move(cursor.children.find((child) => shown.has(child))),
    ArrowLeft: () => sideways(-1),
    ArrowRight: () => sideways(1),
    Enter: () => zoom(cursor),
    " ": () => zoom(cursor),
  };
  const under = (event) => nodeOf.get(event.target.closest("g"));
  graph.addEventListener("click", (event) => zoom(under(event)));
  graph.addEventListener("mousemove", (event) => under(event) && (status.textContent = describe(under(event))));
  graph.addEventListener("mouseleave", summarize);
  graph.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  reset.addEventListener("click", () => {
    zoom(root);
    graph.focus({ preventScroll: true });
  });
  search.addEventListener("input", draw);
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") clear();
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
  draw();
}
