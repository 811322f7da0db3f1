// The charts' readings, and picking a span by dragging across them. The form "spans" does the same without a script.
for (const charts of document.querySelectorAll(".charts")) {
  const form = document.getElementById("spans");
  const start = Number(charts.dataset.start);
  const end = Number(charts.dataset.end);
  const figures = [...charts.querySelectorAll("figure")].map((figure) => ({
    readings: JSON.parse(figure.dataset.readings) ?? [],
    output: figure.querySelector("output"),
    dragged: figure.querySelector(".dragged"),
  }));
  // A shorter drag is a slip of the hand.
  const leastPixels = 4;
  let anchor = null; // where the drag began, as a share of the width

  const stamp = (time) => new Date(time).toISOString().slice(0, 19);
  const timeAt = (share) => start + share * (end - start);

  function shareAt(event) {
    const { left, width } = charts.getBoundingClientRect();
    return Math.min(Math.max((event.clientX - left) / width, 0), 1);
  }

  function outline(from, to) {
    for (const { dragged } of figures) {
      dragged.setAttribute("x", `${100 * Math.min(from, to)}%`);
      dragged.setAttribute("width", `${100 * Math.abs(to - from)}%`);
    }
  }

  function read(time) {
    for (const { readings, output } of figures) {
      const reading = readings.find(([from, to]) => from <= time && time < to);
      output.textContent = `${reading ? Number(reading[2].toPrecision(2)) : "no data"} at ${stamp(time).slice(5, 16).replace("T", " ")}`;
    }
  }

  function pick(from, to) {
    const other = document.querySelector("[name=drag]:checked")?.value ?? "";
    for (const field of form.querySelectorAll("[name^=other-]")) field.value = "";
    form.elements[other + "from"].value = stamp(timeAt(Math.min(from, to)));
    form.elements[other + "to"].value = stamp(timeAt(Math.max(from, to)) + 999);
    form.requestSubmit();
  }

  function drop() {
    anchor = null;
    outline(0, 0);
  }

  charts.classList.add("live");
  charts.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    anchor = shareAt(event);
    charts.setPointerCapture(event.pointerId);
    read(timeAt(anchor));
  });
  charts.addEventListener("pointermove", (event) => {
    read(timeAt(shareAt(event)));
    if (anchor !== null) outline(anchor, shareAt(event));
  });
  charts.addEventListener("pointerup", (event) => {
    if (anchor === null || Math.abs(shareAt(event) - anchor) * charts.clientWidth < leastPixels) return drop();
    pick(anchor, shareAt(event));
    anchor = null;
  });
  charts.addEventListener("pointercancel", drop);
  charts.addEventListener("mouseleave", () => figures.forEach(({ output }) => (output.textContent = "")));
  window.addEventListener("pageshow", drop);
}

// An empty field says nothing, so it stays out of the address.
for (const form of document.querySelectorAll("form:not([method])")) {
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  });
}
