// Draws one side. A large side shows a sample of what is in view, so zooming in reveals the rest.

const MOST_DRAWN = 30000;
const FEW = 200;
const DIMMED = "#d5d9e0";
const LABEL = { characters: 30, characterWidth: 6.5, height: 19 };

class MapView {
  constructor(side, name, models) {
    this.side = side;
    this.plot = models.get_model_by_name(name);
    this.points = models.get_model_by_name(`${name}-points`);
    this.labels = models.get_model_by_name(`${name}-labels`);
    this.clusterTitles = side.clusters.map(({ id, name }) => `${id} ${name}`);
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
    this.drawPoints(back, front, size);
    this.drawLabels(back);
    const sampled = back.length < inView.length ? " (zoom in for all)" : "";
    this.plot.title.text = `${formatted(all.length)} ${noun} in ${clusters.length} clusters${sampled}`;
  }

  drawPoints(back, front, size) {
    const { marked, clusters, clusterOf } = this.side;
    const nodes = [...back, ...front];
    const isFront = (place) => place >= back.length;
    const glow = this.glow(front);
    const frontSize = size + (front.length > FEW ? 0.5 : 4);
    this.points.data = {
      x: Float32Array.from(nodes, (node) => this.at.x[node]),
      y: Float32Array.from(nodes, (node) => this.at.y[node]),
      size: Float32Array.from(nodes, (_, place) => (isFront(place) ? frontSize : size)),
      alpha: Float32Array.from(nodes, (node, place) => (isFront(place) ? glow(node) : 0.7)),
      colour: nodes.map((node, place) => (marked && !isFront(place) ? DIMMED : clusters[clusterOf[node]].colour)),
      heading: nodes.map(this.heading),
      detail: nodes.map(this.detail),
      cluster: nodes.map((node) => this.clusterTitles[clusterOf[node]]),
    };
  }

  // Of many linked nodes, the brightest are those with the greatest share of their links in the selection.
  glow(nodes) {
    const { shared, degrees } = this.side;
    if (!shared || nodes.length <= FEW) return () => 0.95;
    const shares = Float32Array.from(shared, (links, node) => links / degrees[node]);
    const full = quantile(nodes, shares, 0.97);
    return (node) => 0.06 + 0.9 * Math.min(shares[node] / full, 1) ** 2;
  }

  // A label goes above a small cluster and inside a wide one, unless a larger cluster's label is in the way.
  drawLabels(nodes) {
    const members = this.side.clusters.map(() => []);
    for (const node of nodes) members[this.side.clusterOf[node]].push(node);
    const [across, down] = this.pixelsPerUnit();
    const { start, end } = this.plot.x_range;
    const placed = [];
    members.forEach((nodes, cluster) => {
      if (!nodes.length) return;
      const text = shortened(this.clusterTitles[cluster]);
      const reach = (text.length * LABEL.characterWidth) / 2 / across;
      const x = Math.min(Math.max(quantile(nodes, this.at.x, 0.5), start + reach), end - reach);
      const isFree = (y) =>
        placed.every((other) => Math.abs(other.x - x) > other.reach + reach || Math.abs(other.y - y) * down >= LABEL.height);
      const line = LABEL.height / down;
      const best = Math.min(quantile(nodes, this.at.y, 0.95), quantile(nodes, this.at.y, 0.5) + 2 * line) + 0.7 * line;
      const y = [best, best + line, best - line].filter((y) => y + line / 2 < this.plot.y_range.end).find(isFree);
      if (y !== undefined) placed.push({ x, y, text, reach });
    });
    this.labels.data = Object.fromEntries(["x", "y", "text"].map((key) => [key, placed.map((label) => label[key])]));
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

function quantile(nodes, values, share) {
  return Float32Array.from(nodes, (node) => values[node]).sort()[Math.floor(share * nodes.length)];
}

// As many whole terms of a cluster's name as fit.
function shortened(title) {
  if (title.length <= LABEL.characters) return title;
  const lastComma = title.lastIndexOf(", ", LABEL.characters);
  return lastComma > 0 ? title.slice(0, lastComma) : `${title.slice(0, LABEL.characters - 1)}…`;
}
