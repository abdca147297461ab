// Starts the page, and answers Bokeh's callbacks, which reach it as `window.atlas`.

const HINTS = {
  rows: "Draw a lasso, click a point or search, to list points and light up what they are linked to.",
  columns: "Ctrl and the wheel zoom. A click on an empty spot clears the selection.",
};
const OTHER = { rows: "columns", columns: "rows" };
const NAMES = Object.keys(OTHER);
const bySide = (make) => Object.fromEntries(NAMES.map((name) => [name, make(name)]));

class Atlas {
  constructor(data, models) {
    const ends = linkEnds(data.links);
    this.sides = bySide((name) => new Side(data[name], ends[name]));
    this.maps = bySide((name) => new MapView(this.sides[name], name, models));
    this.lists = bySide((name) => new ListView(this.sides[name], name, data.linkNoun, HINTS[name]));
    [this.round, this.size, this.view] = ["round", "size", "view"].map((name) => models.get_model_by_name(name));
    this.on = {
      selectiongeometry: (name, { final, geometry }) =>
        final && this.select({ [name]: this.maps[name].inLasso(geometry.x, geometry.y) }),
      tap: (name, { x, y }) => this.select({ [name]: this.maps[name].under(x, y) }),
      reset: () => this.select({}),
      rangesupdate: (name) => this.draw([name]),
    };
  }

  draw(names = NAMES) {
    const showsModel = (this.round.disabled = this.view.active === 1);
    for (const name of names) {
      const { model, rounds } = this.sides[name];
      this.maps[name].draw(showsModel ? model : rounds[this.round.value], this.size.value);
    }
  }

  // A selection on one side alone lights up the other.
  select(nodesBySide) {
    const chosen = NAMES.filter((name) => nodesBySide[name]?.length);
    for (const name of NAMES) this.sides[name].clear();
    for (const name of chosen) this.sides[name].select(nodesBySide[name]);
    if (chosen.length === 1) this.sides[OTHER[chosen[0]]].lightUpFrom(this.sides[chosen[0]]);
    for (const name of NAMES) this.lists[name].show();
    this.draw();
  }

  selectCluster(name, cluster) {
    const { all, clusterOf } = this.sides[name];
    this.select({ [name]: all.filter((node) => clusterOf[node] === cluster) });
    document.getElementById("maps").scrollIntoView({ behavior: "smooth" });
  }

  search(text) {
    clearTimeout(this.typing);
    this.typing = setTimeout(() => this.find(text.trim()), 250);
  }

  // An exact id means that node, not every id that contains it.
  find(text) {
    if (!text) return this.select({});
    const anyIn = (found) => NAMES.some((name) => found[name].length);
    const exact = bySide((name) => this.sides[name].all.filter((node) => this.sides[name].facts.id[node] === text));
    const found = anyIn(exact) ? exact : bySide((name) => this.sides[name].matching(text.toLowerCase().split(/\s+/)));
    this.select(found);
    if (!anyIn(found)) this.lists.rows.status.textContent = `Nothing matches “${text}”.`;
  }
}

const data = await unpack(document.getElementById("payload").textContent);
await Bokeh.embed.embed_item(JSON.parse(document.getElementById("plots").textContent), "maps");
const [models] = Bokeh.documents;
if (!models.is_idle) await new Promise((resolve) => models.idle.connect(resolve));
window.atlas = new Atlas(data, models);
atlas.select({});
for (const chip of document.querySelectorAll(".chip")) {
  chip.onclick = () => atlas.selectCluster(chip.dataset.side, Number(chip.dataset.cluster));
}
document.body.dataset.ready = "true";
