import { insightText, keywords, type Insight } from '../../core/investigation/insight.ts';
import type { History } from '../history/history.ts';
import { searchQuery, searchWords } from './store.ts';

const MOST_MATCHES = 5;
const MOST_QUERY_WORDS = 40;

function parse(rows: readonly { json: string }[]): Insight[] {
  return rows.map(({ json }) => JSON.parse(json) as Insight);
}

function search({ database }: History, query: string): Insight[] {
  return parse(
    database.all(
      "SELECT json FROM search JOIN insights ON id = owner WHERE search MATCH ? AND kind = 'insight' ORDER BY rank LIMIT 200",
      query,
    ),
  );
}

export function getInsight({ database }: History, id: string): Insight | undefined {
  return parse(database.all('SELECT json FROM insights WHERE id = ?', id))[0];
}

/** Those that hold all the words, best first; without words, all of them, latest first. */
export function listInsights(history: History, text = ''): Insight[] {
  const words = searchWords(text);
  return words.length > 0
    ? search(history, searchQuery(words, 'AND'))
    : parse(history.database.all('SELECT json FROM insights ORDER BY rowid DESC'));
}

/** Those that share enough of an error's words and tags to be worth reading. One common word is not enough. */
export function matchingInsights(history: History, text: string): Insight[] {
  const words = keywords(text).slice(0, MOST_QUERY_WORDS);
  if (words.length === 0) return [];
  const needed = Math.min(words.length, Math.max(2, Math.ceil(words.length / 4)));
  const isClose = (insight: Insight): boolean =>
    keywords(insightText(insight)).filter((word) => words.includes(word)).length >= needed;
  return search(history, searchQuery(words, 'OR')).filter(isClose).slice(0, MOST_MATCHES);
}

export function removeInsight({ database }: History, id: string): void {
  database.write(() => {
    database.run("DELETE FROM search WHERE kind = 'insight' AND owner = ?", id);
    database.run('DELETE FROM insights WHERE id = ?', id);
  });
}

export function saveInsight(history: History, given: Insight): void {
  const insight = history.redactor().value(given);
  history.database.write(() => {
    removeInsight(history, insight.id);
    history.database.run('INSERT INTO insights VALUES (?, ?)', insight.id, JSON.stringify(insight));
    history.database.run("INSERT INTO search VALUES ('insight', ?, ?)", insight.id, insightText(insight));
  });
}
