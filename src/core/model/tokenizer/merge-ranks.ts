/** "left right", or the two apart. */
export type Merge = string | [left: string, right: string];

/**
 * The rank of each merge, asked for as the tokenizer library asks: by the pair in JSON. To write every pair so, as the
 * library would, takes half the time and memory of loading a tokenizer.
 */
export class MergeRanks extends Map<string, number> {
  /** By the merge as one string, where its first space is the one between its halves. */
  readonly #joined = new Map<string, number>();

  constructor(merges: readonly Merge[]) {
    super();
    merges.forEach((merge, rank) => {
      if (typeof merge === 'string') this.#joined.set(merge, rank);
      else if (merge[0].includes(' ')) this.set(JSON.stringify(merge), rank);
      else this.#joined.set(merge.join(' '), rank);
    });
  }

  override get(pair: string): number | undefined {
    const [left, right]: string[] = JSON.parse(pair);
    return left.includes(' ') ? super.get(pair) : this.#joined.get(`${left} ${right}`);
  }
}
