// The nodes of both sides and their links. A node is an index into its side's arrays.

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// A fixed number between 0 and 1 for each node, so that a sample or a jitter never flickers.
function noise(node, salt) {
  let bits = Math.imul(node + 1, 0x9e3779b1) ^ Math.imul(salt + 1, 0x7f4a7c15);
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
}

// For each link, the node at either end.
function linkEnds({ counts, steps }) {
  const ends = { rows: new Int32Array(steps.length), columns: new Int32Array(steps.length) };
  let link = 0;
  counts.forEach((count, row) => {
    for (let column = 0; count--; link++) {
      ends.rows[link] = row;
      ends.columns[link] = column += steps[link];
    }
  });
  return ends;
}

class Side {
  constructor(packed, ends) {
    Object.assign(this, packed);
    this.ends = ends;
    for (const cluster of this.clusters) cluster.title = `${cluster.id} ${cluster.name}`;
    this.all = Int32Array.from(this.clusterOf.keys());
    this.degrees = new Int32Array(this.all.length);
    for (const node of ends) this.degrees[node]++;
    this.clear();
  }

  clear() {
    this.marked = null; // the nodes to list, most linked first
    this.shared = null; // set when they are marked only as linked to the other side's selection
  }

  select(nodes) {
    this.shared = null;
    this.marked = nodes.slice().sort((a, b) => this.degrees[b] - this.degrees[a]);
  }

  lightUpFrom(other) {
    const selected = new Uint8Array(other.all.length);
    for (const node of other.marked) selected[node] = 1;
    const shared = (this.shared = new Int32Array(this.all.length));
    for (let link = 0; link < this.ends.length; link++) shared[this.ends[link]] += selected[other.ends[link]];
    this.marked = this.all.filter((node) => shared[node]).sort((a, b) => shared[b] - shared[a]);
  }

  // Positions come rounded to a grid; each point gets its own place within its cell.
  positions(frame) {
    const spread = (cells, salt) => new Float32Array(cells).map((cell, node) => (cell + noise(node, salt)) / frame.grid);
    return (frame.positions ??= { x: spread(frame.x, 0), y: spread(frame.y, 1) });
  }

  members(cluster) {
    return this.all.filter((node) => this.clusterOf[node] === cluster);
  }

  byCluster(nodes) {
    const groups = this.clusters.map(() => []);
    for (const node of nodes) groups[this.clusterOf[node]].push(node);
    return groups;
  }
}

function insidePolygon(x, y, xs, ys) {
  let inside = false;
  for (let i = 0, j = xs.length - 1; i < xs.length; j = i++) {
    const crosses = ys[i] > y !== ys[j] > y;
    if (crosses && x < xs[i] + ((xs[j] - xs[i]) * (y - ys[i])) / (ys[j] - ys[i])) inside = !inside;
  }
  return inside;
}

const formatted = (number) => number.toLocaleString("en");
