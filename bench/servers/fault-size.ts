// How far a fault moves the log-probabilities, measured between two llama-servers and so without Faultline's reference.
import { median } from '../peers/row.ts';

const TEXT =
  'The harbour was quiet when the first boats came in, and the old keeper counted 14 of them from his window. ' +
  'By noon the market had opened, and children ran between the stalls.';

type Rows = Map<number, number>[];

interface Reply {
  tokens: number[];
  completion_probabilities?: { top_logprobs: { id: number; logprob: number }[] }[];
}

async function post(url: string, body: object) {
  return (await (await fetch(url, { method: 'POST', body: JSON.stringify(body) })).json()) as Reply;
}

/** The top 20 after every third of the text's first 36 tokens. */
export async function sampleRows(url: string): Promise<Rows> {
  const { tokens } = await post(`${url}/tokenize`, { content: TEXT, add_special: true });
  const rows: Rows = [];
  for (let end = 6; end <= 36; end += 3) {
    const answer = await post(`${url}/completion`, {
      prompt: tokens.slice(0, end),
      n_predict: 1,
      n_probs: 20,
      temperature: 0,
    });
    const top = answer.completion_probabilities?.[0]?.top_logprobs ?? [];
    rows.push(new Map(top.map(({ id, logprob }) => [id, logprob])));
  }
  return rows;
}

/** In nats: the median row's RMS difference, over the tokens that both list, but for a constant. */
export function distanceBetween(first: Rows, second: Rows) {
  const distances = first.map((row, index) => {
    const differences = [...row].flatMap(([id, logprob]) =>
      second[index].has(id) ? logprob - second[index].get(id)! : [],
    );
    const centre = differences.reduce((sum, value) => sum + value, 0) / differences.length;
    return differences.length < 3
      ? 10
      : Math.hypot(...differences.map((value) => value - centre)) / Math.sqrt(differences.length - 1);
  });
  return median(distances);
}
