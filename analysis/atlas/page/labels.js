// Where the clusters' labels go: by their cluster, and over neither a lit point nor another label.

const LABEL = { characters: 30, padding: 6, height: 19 }; // a little larger than it is drawn
const ruler = document.createElement("canvas").getContext("2d");

// All in pixels from the frame's bottom left. Each cluster comes with the `xs` and `ys` of its points.
// The first clusters get the best places. One with no room for its title gets its id, or else no label.
function placeLabels(clusters, litPoints, frame) {
  ruler.font = frame.font;
  const labels = [];
  const isFree = (box) => {
    const isInTheWay = (other) => overlap(box, other);
    const isInFrame = box.y > box.height / 2 && box.y < frame.height - box.height / 2;
    return isInFrame && !labels.some(isInTheWay) && !litPoints.some(isInTheWay);
  };
  for (const { id, title, colour, xs, ys } of clusters) {
    const [[middle], heights] = [quantiles(xs, 0.5), heightsBy(ys)];
    const boxes = [shortened(title), id].flatMap((text) => {
      const width = ruler.measureText(text).width + 2 * LABEL.padding;
      const x = Math.min(Math.max(middle, width / 2), frame.width - width / 2);
      return heights.map((y) => ({ text, colour, x, y, width, height: LABEL.height }));
    });
    const label = boxes.find(isFree);
    if (label) labels.push(label);
  }
  return labels;
}

// Best first: above a small cluster or inside a wide one, a line from there, and clear of all but its strays.
function heightsBy(ys) {
  const [[low, middle, high], line] = [quantiles(ys, 0.05, 0.5, 0.95), LABEL.height];
  const usual = Math.min(high, middle + 2 * line) + 0.7 * line;
  return [usual, usual + line, usual - line, high + line, low - line];
}

// Of two boxes, each given by its centre and size.
function overlap(a, b) {
  return Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;
}

// As many whole terms of a cluster's name as fit.
function shortened(title) {
  if (title.length <= LABEL.characters) return title;
  const lastComma = title.lastIndexOf(", ", LABEL.characters);
  return lastComma > 0 ? title.slice(0, lastComma) : `${title.slice(0, LABEL.characters - 1)}…`;
}
