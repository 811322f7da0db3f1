// Zoom, search, keyboard control and narrow screens. It redraws what frames.go
// drew, by the same rules, and puts names into the page as text nodes only.
"use strict";
for (const svg of document.querySelectorAll("svg.flame")) {
  const data = JSON.parse(svg.querySelector("metadata").textContent);
  const { pageWidth, left, rowHeight, charWidth, minDrawn, minPinned, minDeep, maxRows } = data.layout;
  let { top, span } = data.layout;
  const leastWidth = 240;
  let pictureWidth = pageWidth;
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
  let found = []; // the frames that match the search, the widest first
  let visited = -1; // an index into found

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
  const next = control("button", { type: "button", class: "next" }, "Next match");
  const status = control("output", { "aria-live": "polite" });
  const captions = control("div", { class: "captions" }, ...[...svg.querySelectorAll(".caption")].map(wrappable));
  const head = control("div", {}, captions, control("div", { class: "bar" }, search, next, reset, status));
  const headBox = shape("foreignObject", {}, head);
  svg.querySelector(".tools").replaceWith(headBox);
  graph.setAttribute("tabindex", "0");
  graph.setAttribute("role", "application");
  graph.setAttribute("aria-label", "Frames. " + help);

  // wrappable copies a caption into HTML, since the text of an SVG does not wrap.
  function wrappable(caption) {
    const copy = (part) => {
      if (part.localName === "text") return control("span", { class: part.getAttribute("class") }, part.textContent + " ");
      const { x, y, width, height } = part.getBBox();
      return shape("svg", { viewBox: `${x} ${y} ${width} ${height}`, width, height }, part.cloneNode(true));
    };
    return control("div", { class: caption.getAttribute("class") }, ...[...caption.children].map(copy));
  }

  function fit() {
    const room = svg.parentElement?.clientWidth ?? window.innerWidth;
    const narrow = room < pageWidth;
    pictureWidth = Math.min(Math.max(room, leastWidth), pageWidth);
    span = data.layout.span - (pageWidth - pictureWidth);
    svg.classList.toggle("narrow", narrow);
    headBox.setAttribute("x", narrow ? 10 : left - 2);
    headBox.setAttribute("width", narrow ? pictureWidth - 20 : span + 2);
    const height = head.offsetHeight;
    top = narrow ? height + 6 : data.layout.top;
    headBox.setAttribute("y", top - height - 6);
    headBox.setAttribute("height", height);
    graph.setAttribute("transform", `translate(0,${top})`);
    draw();
  }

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
    svg.setAttribute("width", pictureWidth);
    svg.setAttribute("height", height);
    svg.setAttribute("viewBox", `0 0 ${pictureWidth} ${height}`);
    // A match that is too narrow or too deep to be drawn lights the nearest caller that is.
    for (let node of found.filter((match) => !shown.has(match))) {
      while (node.parent && !shown.has(node)) node = node.parent;
      shown.get(node)?.classList.add("leads");
    }
    reset.disabled = zoomed === root;
    next.disabled = found.length === 0;
    if (!shown.has(cursor)) cursor = zoomed;
    shown.get(cursor)?.classList.add("cursor");
    summarize();
  }

  // A match inside a match is counted once.
  function find() {
    found = [];
    visited = -1;
    (function look(node) {
      if (matches(node)) found.push(node);
      else node.children.forEach(look);
    })(root);
    found.sort((a, b) => b.width - a.width);
    draw();
  }

  function visitNext() {
    if (found.length === 0) return;
    visited = (visited + 1) % found.length;
    const match = found[visited];
    zoom(match);
    move(match);
    status.textContent = `Match ${visited + 1} of ${found.length}, ${describe(match)}`;
  }

  function summarize() {
    if (search.value === "") {
      status.textContent = zoomed === root ? help : describe(zoomed);
    } else if (found.length === 0) {
      status.textContent = "No frame matches.";
    } else {
      const sum = (side) => found.reduce((total, match) => total + match[side], 0);
      const hidden = found.filter((match) => !shown.has(match)).length;
      status.textContent = `Matched ${amount({ after: sum("after"), before: sum("before") })}`;
      if (hidden > 0) status.append(`. Hidden under the dashed frames: ${hidden} of ${found.length}. Next match goes there.`);
    }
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
    find();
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
  search.addEventListener("input", find);
  search.addEventListener("keydown", (event) => event.key === "Enter" && visitNext());
  next.addEventListener("click", visitNext);
  window.addEventListener("resize", fit);
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") clear();
    if (event.key === "/" && event.target.localName !== "input") {
      event.preventDefault();
      search.focus();
    }
  });
  fit();
}
