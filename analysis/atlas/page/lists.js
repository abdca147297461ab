// The list of what is marked on one side, and its CSV. Users' text only ever goes into textContent.

const MOST_LISTED = 200;
const PROSE_LENGTH = 40; // a longer text gets a column wide enough to wrap in

class ListView {
  constructor(side, name, linkNoun, hint) {
    Object.assign(this, { side, linkNoun, hint });
    const section = document.getElementById(`${name}-selection`);
    [this.status, this.button, this.table] = ["p", "button", "table"].map((tag) => section.querySelector(tag));
    this.button.onclick = () => this.download();
  }

  show() {
    const { marked } = this.side;
    this.status.textContent = marked ? this.caption() : this.hint;
    this.button.hidden = this.table.parentElement.hidden = !marked?.length;
    const rows = marked ? this.rows(marked.slice(0, MOST_LISTED)) : [];
    this.table.replaceChildren(...rows.map((cells, row) => tableRow(cells, row ? "td" : "th")));
    this.table.parentElement.scrollTop = 0;
  }

  caption() {
    const { marked, shared, noun } = this.side;
    const more = marked.length > MOST_LISTED ? ` (${MOST_LISTED} listed, all in the CSV)` : "";
    return `${formatted(marked.length)} of the ${noun} ${shared ? "linked to the selection" : "selected"}${more}`;
  }

  rows(nodes) {
    const { facts, clusters, clusterOf, degrees, shared } = this.side;
    const columns = [
      ...Object.entries(facts).map(([name, values]) => [name, (node) => values[node]]),
      ["cluster", (node) => clusters[clusterOf[node]].id],
      [this.linkNoun, (node) => degrees[node]],
      ...(shared ? [["with selection", (node) => shared[node]]] : []),
    ];
    return [columns.map(([name]) => name), ...Array.from(nodes, (node) => columns.map(([, value]) => value(node)))];
  }

  download() {
    const lines = this.rows(this.side.marked).map((cells) => `${cells.map(csvField).join(",")}\r\n`);
    const file = new Blob(["\ufeff", ...lines], { type: "text/csv" }); // the mark tells Excel that it is UTF-8
    const href = URL.createObjectURL(file);
    Object.assign(document.createElement("a"), { href, download: `${this.side.noun}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}

function tableRow(cells, tag) {
  const row = document.createElement("tr");
  for (const cell of cells) {
    const className = String(cell).length > PROSE_LENGTH ? "prose" : "";
    row.append(Object.assign(document.createElement(tag), { textContent: cell, className }));
  }
  return row;
}

// A spreadsheet would run text that starts like a formula.
function csvField(value) {
  const text = /^[=+\-@\t\r]/.test(value) && Number.isNaN(Number(value)) ? `'${value}` : String(value);
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
