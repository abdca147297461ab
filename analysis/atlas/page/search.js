// What a text in the search box may mean: a cluster, a node's id, or words about either side.

const SHORTEST_START = 4; // "all" is a word or an acronym, not the start of "allergy"
const QUALIFIER = /^([a-z]|ii|iii)$/; // it must follow the same word: "hepatitis A" is not "a hepatitis B"
const UNSPACED_LETTER = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu;

// Each meaning has a label, a side's name and its nodes. The likeliest comes first.
function meanings(text, sides) {
  const words = wordsOf(text);
  const lower = words.map((word) => word.toLowerCase());
  const acronyms = words.filter((word) => /^\p{Lu}{2,}$/u.test(word));
  const whole = (word) => ` ${word} `;
  const start = (word) => (word.length >= SHORTEST_START && /\p{L}$/u.test(word) ? ` ${word}` : whole(word));
  const pairs = lower.flatMap((word, at) => (at && QUALIFIER.test(word) ? [whole(`${lower[at - 1]} ${word}`)] : []));
  const kinds = [
    ["in this cluster", (side) => side.members(side.clusters.findIndex(({ id }) => id === text))],
    ["with this id", (side) => side.all.filter((node) => side.facts.id[node] === text)],
    ["with these words", (side) => containing(side, [...lower.map(whole), ...pairs], acronyms.map(whole))],
    ["with these words in any case", (side) => containing(side, [...lower.map(whole), ...pairs])],
    ["with longer words too", (side) => containing(side, [...lower.map(start), ...pairs])],
  ];
  const found = [];
  for (const [kind, find] of kinds) {
    // Questions first: words are most often a subject, and its readers then light up.
    for (const name of ["columns", "rows"]) {
      const nodes = find(sides[name]);
      const isSame = (other) => other.name === name && other.nodes.join() === nodes.join();
      const label = `${sides[name].noun} ${kind} (${formatted(nodes.length)})`;
      if (nodes.length && !found.some(isSame)) found.push({ label, name, nodes });
    }
  }
  return found;
}

// The nodes whose facts hold all the `parts`, and all the `capitals` as they are written.
function containing(side, parts, capitals = []) {
  if (!parts.length) return [];
  const columns = Object.values(side.facts);
  const factsOf = (node) => columns.map((column) => column[node]).join(" ");
  side.written ??= Array.from(side.all, (node) => ` ${wordsOf(factsOf(node)).join(" ")} `);
  side.lower ??= side.written.map((text) => text.toLowerCase());
  const holds = (text, wanted) => wanted.every((part) => text.includes(part));
  return side.all.filter((node) => holds(side.lower[node], parts) && holds(side.written[node], capitals));
}

// Without accents, punctuation or a possessive ending.
function wordsOf(text) {
  const plain = text.replace(/['’‘ʼ`´]s(?!\p{L})/giu, "").normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return plain.replace(UNSPACED_LETTER, " $& ").match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
}
