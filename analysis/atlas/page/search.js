// What a text in the search box may mean: a cluster, a node's id, or words about either side.

const SHORTEST_START = 4; // "all" is a word or an acronym, not the start of "allergy"
const QUALIFIER = /^([a-z]|ii|iii)$/; // it must follow the same word: "hepatitis A" is not "a hepatitis B"
const UNSPACED_LETTER = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu;
// Letters that Unicode does not split into a plain one and an accent.
const PLAIN_LETTERS = { ø: "o", ł: "l", đ: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe" };
const SPECIAL_LETTER = /[øłđıßæœØŁĐẞÆŒ]/g;

// Each meaning has a label, a side's name and its nodes. The likeliest comes first.
function meanings(text, sides) {
  const words = wordsOf(text);
  const lower = words.map((word) => word.toLowerCase());
  const acronyms = words.filter((word) => /^\p{Lu}{2,}$/u.test(word));
  const whole = (word) => ` ${word} `;
  const start = (word) => (word.length >= SHORTEST_START && /\p{L}$/u.test(word) ? ` ${word}` : whole(word));
  const pairs = lower.flatMap((word, at) => (at && QUALIFIER.test(word) ? [whole(`${lower[at - 1]} ${word}`)] : []));
  const [exactly, loosely] = [whole, start].map((form) => [...lower.map(form), ...pairs]);
  const isNamed = ({ name, title }) => [name, title, shortened(title)].some((each) => folded(each) === folded(text));
  const kinds = [
    clustersThat(({ id }) => id === text),
    nodesThat("with this id", (side) => side.all.filter((node) => side.facts.id[node] === text)),
    clustersThat((cluster) => words.length && isNamed(cluster)),
    nodesThat("with these words", (side) => containing(side, exactly, acronyms.map(whole))),
    nodesThat("with these words in any case", (side) => containing(side, exactly)),
    nodesThat("with longer words too", (side) => containing(side, loosely)),
    clustersThat(({ title }) => words.length && holds(folded(title), loosely)),
  ];
  // Questions first: words are most often a subject, and its readers then light up.
  const found = kinds.flatMap((find) => ["columns", "rows"].flatMap((name) => find(sides[name], name)));
  return found.filter(({ key }, place) => found.findIndex((other) => other.key === key) === place);
}

// Of meanings with one key, only the first is offered.
function clustersThat(matches) {
  return (side, name) =>
    side.clusters.filter(matches).map((cluster) => {
      const nodes = side.members(side.clusters.indexOf(cluster));
      return { label: `${cluster.title} (${formatted(nodes.length)})`, name, nodes, key: `${name} ${cluster.title}` };
    });
}

function nodesThat(kind, find) {
  return (side, name) => {
    const nodes = find(side);
    const label = `${side.noun} ${kind} (${formatted(nodes.length)})`;
    return nodes.length ? [{ label, name, nodes, key: `${name} ${nodes}` }] : [];
  };
}

// The nodes whose facts hold all the `parts`, and all the `capitals` as they are written.
function containing(side, parts, capitals = []) {
  if (!parts.length) return [];
  const columns = Object.values(side.facts);
  const factsOf = (node) => columns.map((column) => column[node]).join(" ");
  side.written ??= Array.from(side.all, (node) => spaced(factsOf(node)));
  side.lower ??= side.written.map((text) => text.toLowerCase());
  return side.all.filter((node) => holds(side.lower[node], parts) && holds(side.written[node], capitals));
}

const holds = (text, parts) => parts.every((part) => text.includes(part));
const spaced = (text) => ` ${wordsOf(text).join(" ")} `;
const folded = (text) => spaced(text).toLowerCase();

// Without accents, punctuation or a possessive ending.
function wordsOf(text) {
  const plain = text.replace(/['’‘ʼ`´]s(?!\p{L})/giu, "").normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return plain.replace(SPECIAL_LETTER, plainLetter).replace(UNSPACED_LETTER, " $& ").match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
}

function plainLetter(letter) {
  return PLAIN_LETTERS[letter] ?? PLAIN_LETTERS[letter.toLowerCase()].toUpperCase();
}
