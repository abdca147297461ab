// Search titles
// Titles with all of these words, typed as they are: Crohn, 5-FU/LV. A star stands for any ending: cardio*.
WITH $words AS typed, ["'", '’', '‘', 'ʼ'] AS apostrophes
// Lucene's signs become spaces. Marks that may be inside one of the index's words stay: 2.5, 9;22.
WITH apostrophes, reduce(text = '', sign IN split(toLower(normalize(typed)), '') | text + CASE
  WHEN sign IN apostrophes THEN "'" WHEN sign =~ '[\\p{L}\\p{M}\\p{N}.,:;_*]' THEN sign ELSE ' ' END) AS text
WITH apostrophes, [word IN split(text, ' ') WHERE word =~ '.*[\\p{L}\\p{N}].*' | ltrim(rtrim(word, ".,:;'"), ".,:;'*")] AS words
WITH apostrophes, [word IN words[..50] | CASE WHEN word ENDS WITH "'s" THEN left(word, size(word) - 2) ELSE word END] AS words
// A letter must follow the same word: hepatitis A is not a hepatitis B.
WITH apostrophes, words + [at IN range(1, size(words) - 1) WHERE words[at] =~ '[a-z]|ii|iii' AND NOT words[at - 1] ENDS WITH '*'
  | words[at - 1] + ' ' + words[at]] AS words
// The index keeps Crohn's as one word, so each is asked for with and without that ending.
WITH reduce(query = '', word IN words | query + CASE
  WHEN word IN ['and', 'or', 'not', 'to'] THEN ' ' + word
  WHEN word =~ '[\\p{L}\\p{M}\\p{N}]+\\*' THEN ' +' + word
  ELSE ' +(' + reduce(forms = '', mark IN apostrophes | forms + replace(' "' + word + '" "' + word + '\'s"', "'", mark)) + ')'
END) AS query WHERE query <> ''
CALL db.index.fulltext.queryNodes('question_titles', query) YIELD node AS q, score
WHERE q.status IN ['published', 'closed'] AND q.audience IS NULL
RETURN q.id AS question, q.title AS title, round(score, 2) AS score, COUNT { (q)<-[:ANSWERED]-() } AS answers
ORDER BY score DESC LIMIT 25
