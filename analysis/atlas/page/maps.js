// Draws one side. A large side shows a sample of what is in view, so zooming in reveals the rest.

const MOST_DRAWN = 30000;
const FEW = 200;
const DIMMED = "#d5d9e0";
const MARGIN = 0.08; // of the view, on either side of what is brought into it

class MapView {
  constructor(side, name, models) {
    this.side = side;
    this.plot = models.get_model_by_name(name);
    this.points = models.get_model_by_name(`${name}-points`);
    this.labels = models.get_model_by_name(`${name}-labels`);
    this.labelGlyph = models.get_model_by_name(`${name}-label-glyph`);
    const { id, ...facts } = side.facts;
    const heading = facts.title ?? facts.name;
    const details = Object.values(facts).filter((column) => column !== heading);
    this.heading = (node) => heading?.[node] || id[node];
    this.detail = (node) => details.map((column) => column[node]).filter(Boolean).join(" · ");
  }

  draw(frame, size) {
    this.at = this.side.positions(frame);
    const { marked, all, noun, clusters } = this.side;
    const inView = this.inView(all);
    const back = sample(inView, MOST_DRAWN);
    const front = marked ? sample(this.inView(marked), MOST_DRAWN / 2).reverse() : [];
    const frontSize = size + (front.length > FEW ? 0.5 : 4);
    this.drawPoints(back, front, size, frontSize);
    this.drawLabels(back, front, frontSize);
    const sampled = back.length < inView.length ? " (zoom in for all)" : "";
    this.plot.title.text = `${formatted(all.length)} ${noun} in ${clusters.length} clusters${sampled}`;
  }

  drawPoints(back, front, size, frontSize) {
    const { marked, clusters, clusterOf } = this.side;
    const nodes = [...back, ...front];
    const isFront = (place) => place >= back.length;
    const glow = this.glow(front);
    this.points.data = {
      x: Float32Array.from(nodes, (node) => this.at.x[node]),
      y: Float32Array.from(nodes, (node) => this.at.y[node]),
      size: Float32Array.from(nodes, (_, place) => (isFront(place) ? frontSize : size)),
      alpha: Float32Array.from(nodes, (node, place) => (isFront(place) ? glow(node) : 0.7)),
      colour: nodes.map((node, place) => (marked && !isFront(place) ? DIMMED : clusters[clusterOf[node]].colour)),
      heading: nodes.map(this.heading),
      detail: nodes.map(this.detail),
      cluster: nodes.map((node) => clusters[clusterOf[node]].title),
    };
  }

  // Of many linked nodes, the brightest are those with the greatest share of their links in the selection.
  glow(nodes) {
    const { shared, degrees } = this.side;
    if (!shared || nodes.length <= FEW) return () => 0.95;
    const shares = Float32Array.from(shared, (links, node) => links / degrees[node]);
    const [full] = quantiles(Array.from(nodes, (node) => shares[node]), 0.97);
    return (node) => 0.06 + 0.9 * Math.min(shares[node] / full, 1) ** 2;
  }

  // The clusters with the most lit points are labelled first, and then the largest.
  drawLabels(back, front, frontSize) {
    const { x_range, y_range, inner_width: width, inner_height: height } = this.plot;
    const [across, up] = this.pixelsPerUnit();
    const xOf = (node) => (this.at.x[node] - x_range.start) * across;
    const yOf = (node) => (this.at.y[node] - y_range.start) * up;
    const [drawn, lit] = [this.side.byCluster(back), this.side.byCluster(front)];
    const clusters = this.side.clusters
      .map((cluster, at) => ({ ...cluster, xs: drawn[at].map(xOf), ys: drawn[at].map(yOf), lit: lit[at].length }))
      .filter(({ xs }) => xs.length)
      .sort((a, b) => b.lit - a.lit);
    const litPoints = Array.from(front, (node) => ({ x: xOf(node), y: yOf(node), width: frontSize, height: frontSize }));
    const font = `${this.labelGlyph.text_font_size.value} ${this.labelGlyph.text_font.value}`;
    const labels = placeLabels(clusters, litPoints, { width, height, font });
    this.labels.data = {
      x: labels.map(({ x }) => x_range.start + x / across),
      y: labels.map(({ y }) => y_range.start + y / up),
      text: labels.map(({ text }) => text),
      colour: labels.map(({ colour }) => colour),
    };
  }

  // If a marked node is out of view, pans to them all, and zooms out no further than it must.
  reveal(frame) {
    this.at = this.side.positions(frame);
    const { marked } = this.side;
    if (!marked || this.inView(marked).length === marked.length) return;
    const axes = [[this.plot.x_range, this.at.x], [this.plot.y_range, this.at.y]].map(([range, values]) => {
      const [low, high] = quantiles(Array.from(marked, (node) => values[node]), 0, 1);
      return { range, span: range.end - range.start, middle: (low + high) / 2, needed: (high - low) / (1 - 2 * MARGIN) };
    });
    const growth = Math.max(1, ...axes.map(({ span, needed }) => needed / span));
    for (const { range, span, middle } of axes) range.setv(viewAround(middle, growth * span, range));
  }

  scrollIntoView() {
    Bokeh.index.find_one(this.plot).el.scrollIntoView({ behavior: "smooth", block: "nearest" });
  }

  inView(nodes) {
    const { x_range: across, y_range: down } = this.plot;
    return this.inBox(nodes, across.start, across.end, down.start, down.end);
  }

  inBox(nodes, left, right, bottom, top) {
    const { x, y } = this.at;
    return nodes.filter((node) => x[node] >= left && x[node] <= right && y[node] >= bottom && y[node] <= top);
  }

  inLasso(xs, ys) {
    const near = this.inBox(this.side.all, Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys));
    return near.filter((node) => insidePolygon(this.at.x[node], this.at.y[node], xs, ys));
  }

  // The drawn node nearest to a click, in an array that is empty if there is none within a few pixels.
  under(x, y) {
    const [across, down] = this.pixelsPerUnit();
    const pixels = (node) => Math.hypot((this.at.x[node] - x) * across, (this.at.y[node] - y) * down);
    const drawn = sample(this.inView(this.side.all), MOST_DRAWN);
    return drawn.filter((node) => pixels(node) < 8).sort((a, b) => pixels(a) - pixels(b)).slice(0, 1);
  }

  pixelsPerUnit() {
    const { x_range: across, y_range: down, inner_width: width, inner_height: height } = this.plot;
    return [width / (across.end - across.start), height / (down.end - down.start)];
  }
}

function sample(nodes, most) {
  return nodes.filter((node) => noise(node, 2) * nodes.length < most);
}

function quantiles(values, ...shares) {
  const sorted = Float32Array.from(values).sort();
  return shares.map((share) => sorted[Math.min(Math.floor(share * sorted.length), sorted.length - 1)]);
}

// On one axis, and within the whole map.
function viewAround(middle, span, { reset_start: first, reset_end: last }) {
  const start = Math.max(first, Math.min(middle - span / 2, last - span));
  return { start, end: Math.min(start + span, last) };
}
