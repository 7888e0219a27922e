// The search. The page holds error lines with their numbers and paths masked, so a pasted line is masked in the same way.

const errorLines = embedded('lines');
const MASKS = embedded('masks').map(([pattern, mask]) => [new RegExp(pattern, 'g'), mask]);
/** In letters and digits. A shorter query is not taken for an error line, and the page may lack the rest of a longer one. */
const [SHORTEST_LINE, COMPARED] = [8, 150];

const letters = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
const lettersOf = (texts) => {
  const made = [];
  return (place) => (made[place] ??= letters(texts[place]));
};
const [lineLetters, messageLetters] = [lettersOf(errorLines), lettersOf(messages)];

function searchText(thread) {
  const { title, id, site, url, cause, fix, errors, lines, tags = [] } = thread;
  thread.text ??= [title, id, site, url, cause?.label, fix?.excerpt, ...tags, ...errors.map((place) => messages[place]),
    ...lines.map((place) => errorLines[place])].join('\n').toLowerCase();
  return thread.text;
}

/** First the threads that have every word or the very line, and then those whose message stands somewhere in `query`. */
function search(chosen, query) {
  const words = query.toLowerCase().match(/"[^"]+"|[^\s"]+/g)?.map((word) => word.replaceAll('"', '')) ?? [];
  if (words.length === 0) return chosen;
  const masked = MASKS.reduce((text, [pattern, mask]) => text.replace(pattern, mask), query.trim().split(/\s+/).join(' '));
  const isLine = words.length > 1 && letters(masked.replace(PLACEHOLDER, '')).length >= SHORTEST_LINE;
  const line = letters(masked);
  const opening = line.slice(0, COMPARED);
  const isExact = (thread) => words.every((word) => searchText(thread).includes(word))
    || (isLine && thread.lines.some((place) => lineLetters(place).includes(opening)));
  const hasMessage = (thread) => isLine && thread.errors.some((place) => line.includes(messageLetters(place)));
  const [exact, alike] = [[], []];
  for (const thread of chosen) {
    if (isExact(thread)) exact.push(thread);
    else if (hasMessage(thread)) alike.push(thread);
  }
  return [...exact, ...alike];
}
