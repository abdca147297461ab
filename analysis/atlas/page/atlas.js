// Starts the page, and answers its controls and Bokeh's callbacks, which reach it as `window.atlas`.

const HINTS = {
  rows: "Draw a lasso, click a point or search, to list points and light up what they are linked to.",
  columns: "Ctrl and the wheel zoom; a finger first picks a tool under the map. A click on an empty spot clears the selection.",
};
const OTHER = { rows: "columns", columns: "rows" };
const NAMES = Object.keys(OTHER);
const bySide = (make) => Object.fromEntries(NAMES.map((name) => [name, make(name)]));
const byId = (id) => document.getElementById(id);

class Atlas {
  constructor(data, models) {
    const ends = linkEnds(data.links);
    this.sides = bySide((name) => new Side(data[name], ends[name]));
    this.maps = bySide((name) => new MapView(this.sides[name], name, models));
    this.lists = bySide((name) => new ListView(this.sides[name], name, data.linkNoun, HINTS[name]));
    [this.box, this.round, this.size] = ["search", "round", "size"].map(byId);
    this.box.oninput = () => this.search();
    this.box.addEventListener("keydown", ({ key, isComposing }) => key === "Enter" && !isComposing && this.goToResult());
    this.round.oninput = () => this.changeFrame();
    this.size.oninput = () => this.draw();
    this.showsModel = false;
    if (data.rows.model) {
      offer(byId("views"), ["Co-embedding", "Model's embeddings"], (index) => {
        this.showsModel = this.round.disabled = index === 1;
        this.changeFrame();
      });
    }
    // Labels keep their size in pixels, so on a map of another size they need other places.
    for (const name of NAMES) {
      const { inner_width, inner_height } = this.maps[name].plot.properties;
      for (const length of [inner_width, inner_height]) length.change.connect(() => this.draw([name]));
    }
    this.on = {
      selectiongeometry: (name, { final, geometry }) =>
        final && this.select(name, this.maps[name].inLasso(geometry.x, geometry.y)),
      tap: (name, { x, y }) => this.select(name, this.maps[name].under(x, y)),
      reset: () => this.select(),
      rangesupdate: (name) => this.draw([name]),
    };
  }

  draw(names = NAMES) {
    byId("round-number").textContent = this.round.value;
    for (const name of names) this.maps[name].draw(this.frame(name), this.size.valueAsNumber);
  }

  frame(name) {
    const { model, rounds } = this.sides[name];
    return this.showsModel ? model : rounds[this.round.value];
  }

  changeFrame() {
    if (this.box.value) this.reveal();
    this.draw();
  }

  reveal() {
    for (const name of NAMES) this.maps[name].reveal(this.frame(name));
  }

  // A selection on one side lights up the other. The maps stay still for one that was made on them.
  show(name, nodes, { reveal = false } = {}) {
    for (const side of Object.values(this.sides)) side.clear();
    if (nodes?.length) {
      this.sides[name].select(nodes);
      this.sides[OTHER[name]].lightUpFrom(this.sides[name]);
    }
    for (const list of Object.values(this.lists)) list.show();
    if (reveal) this.reveal();
    this.draw();
  }

  // By any means but the search, which would no longer describe it.
  select(name, nodes, options) {
    clearTimeout(this.typing);
    this.box.value = this.searched = "";
    byId("meanings").replaceChildren();
    this.show(name, nodes, options);
  }

  search() {
    clearTimeout(this.typing);
    this.typing = setTimeout(() => this.find(this.box.value.trim()), 250);
  }

  // On a phone the result's map may be below the screen.
  goToResult() {
    clearTimeout(this.typing);
    if (this.box.value.trim() !== this.searched) this.find(this.box.value.trim());
    this.maps[NAMES.find((name) => this.sides[name].marked && !this.sides[name].shared)]?.scrollIntoView();
  }

  find(text) {
    this.searched = text;
    const found = text ? meanings(text, this.sides) : [];
    const choose = (index) => this.show(found[index]?.name, found[index]?.nodes, { reveal: true });
    offer(byId("meanings"), found.map(({ label }) => label), choose);
    choose(0);
    if (!text || found.length) return;
    byId("meanings").textContent = this.lists.rows.status.textContent = `Nothing matches “${text}”.`;
  }
}

// A row of buttons, of which one is pressed: at first, the first.
function offer(row, labels, choose) {
  const buttons = labels.map((textContent) => Object.assign(document.createElement("button"), { textContent }));
  const press = (chosen) => buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
  buttons.forEach((button, index) => (button.onclick = () => (press(index), choose(index))));
  press(0);
  row.replaceChildren(...buttons);
}

const data = await unpack(byId("payload").textContent);
await Bokeh.embed.embed_item(JSON.parse(byId("plots").textContent), "maps");
const [models] = Bokeh.documents;
if (!models.is_idle) await new Promise((resolve) => models.idle.connect(resolve));
window.atlas = new Atlas(data, models);
atlas.find(atlas.box.value.trim()); // one may have typed while the page loaded
for (const chip of document.querySelectorAll(".chip")) {
  chip.onclick = () => {
    const { side, cluster } = chip.dataset;
    atlas.select(side, atlas.sides[side].members(Number(cluster)), { reveal: true });
    atlas.maps[side].scrollIntoView();
  };
}
// An active tool takes every drag, so none is active until there is a mouse: a finger must be able to scroll.
addEventListener("pointermove", function onMouse({ pointerType }) {
  if (pointerType !== "mouse") return;
  removeEventListener("pointermove", onMouse);
  for (const tool of models.all_models) if (tool.tags.includes("for-mouse")) tool.active = true;
});
document.body.dataset.ready = "true";
