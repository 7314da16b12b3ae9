"use strict";

const byId = (id) => document.getElementById(id);
const tree = byId("tree");
const actions = [...tree.querySelectorAll(".action")];

function drawBranches() {
  const origin = tree.getBoundingClientRect();
  const point = (element, side) => {
    const box = element.getBoundingClientRect();
    return [box[side] - origin.left, (box.top + box.bottom) / 2 - origin.top];
  };
  const branches = byId("branches");
  const paths = actions.filter((action) => action.offsetParent).map((action) => {
    const [x1, y1] = point(byId(action.dataset.parent), "right");
    const [x2, y2] = point(action, "left");
    const middle = (x1 + x2) / 2;
    const path = document.createElementNS(branches.namespaceURI, "path");
    path.setAttribute("d", `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`);
    path.classList.add(...[...action.classList].filter((name) => name !== "action"));
    return path;
  });
  // The chosen path is drawn last, so that it lies on top.
  const isChosen = (path) => path.classList.contains("on-path");
  branches.replaceChildren(...paths.sort((a, b) => isChosen(a) - isChosen(b)));
}

function showPathTo(last) {
  const path = new Set();
  for (let action = last; action.dataset.parent; action = byId(action.dataset.parent)) {
    path.add(action);
  }
  for (const action of actions) action.classList.toggle("on-path", path.has(action));
  drawBranches();
}

function showGraph(radio) {
  for (const graph of document.querySelectorAll(".graph")) graph.hidden = graph.id !== radio.value;
  showPathTo(byId(radio.dataset.action));
}

function showTokens(chosen) {
  byId("tokens").replaceChildren(byId(`${chosen.id}-tokens`).content.cloneNode(true));
  for (const action of actions) action.setAttribute("aria-pressed", action === chosen);
}

for (const action of actions) action.addEventListener("click", () => showTokens(action));
byId("candidates").addEventListener("change", (event) => showGraph(event.target));
byId("show-all").addEventListener("change", (event) => {
  tree.classList.toggle("show-all", event.target.checked);
  drawBranches();
});
new ResizeObserver(drawBranches).observe(tree);
showGraph(document.querySelector("#candidates :checked"));
