import { FaultlineError } from '../../errors.ts';
import { chanceOfPassing, repeatsNeeded, type Tally } from '../loops/failure-rate.ts';
import type { AttemptOutcome } from '../loops/loop-result.ts';

/** A history to search, which need not be a straight line. */
export interface Revisions {
  good: string;
  bad: string;
  /** `bad` and its ancestors that are not ancestors of any of `goods`, those that halve them best first. */
  suspects(bad: string, goods: readonly string[]): Promise<string[]>;
  parents(revision: string): Promise<string[]>;
  /** Runs the loop once. */
  attempt(revision: string): Promise<AttemptOutcome>;
}

interface BisectStep extends Tally {
  revision: string;
  verdict: 'good' | 'bad' | 'skipped';
}

export interface Bisection {
  /** Null unless its parents were seen to pass: skipped revisions hide it, or leave it unproved. See `suspects`. */
  firstBad: string | null;
  suspects: string[];
  flaky: boolean;
  /** The chance that the bug was there earlier, and every run of the last good revision missed it. */
  risk: number;
  steps: BisectStep[];
}

/** How often the bad end may pass before we conclude that the loop does not show the bug. */
const TRIES_AT_BAD_END = 30;
/** How many failures the rate is measured by. */
const FAILURES_TO_MEASURE = { steady: 5, flaky: 10 };
const STEP_RISK = 0.05;
const FINAL_RISK = { steady: 0.0005, flaky: 0.000001 };

/**
 * A failure proves that a revision is bad, but a pass only suggests that it is good. So the search is quick, and its
 * answer is then checked by running the parents until luck is ruled out. If one fails, the search resumes from there.
 */
export async function bisect(revisions: Revisions, leastRepeats = 1): Promise<Bisection> {
  const search = new Search(revisions);
  await search.checkEnds(leastRepeats);
  let bad = revisions.bad;
  let goods = [revisions.good];
  for (;;) {
    const suspects = await revisions.suspects(bad, goods);
    const next = suspects.find((revision) => revision !== bad && search.verdictOf(revision) !== 'skipped');
    if (next) {
      const verdict = await search.test(next, Math.max(leastRepeats, await search.stepRepeats()));
      if (verdict === 'good') goods.push(next);
      if (verdict === 'bad') bad = next;
      continue;
    }
    const parents = new Set((await Promise.all(suspects.map((revision) => revisions.parents(revision)))).flat());
    const edge = [...parents].filter((parent) => !suspects.includes(parent));
    const missed = await search.findMissedFailure(edge, leastRepeats);
    if (!missed) return search.conclude(suspects, edge);
    if (!(await revisions.suspects(missed, [revisions.good])).includes(missed)) throw goodFails(missed);
    bad = missed;
    goods = [revisions.good];
  }
}

function goodFails(revision: string): FaultlineError {
  return new FaultlineError(
    'good-revision-fails',
    `The loop also fails at ${revision.slice(0, 12)}, which should be good. Name an older good revision; ` +
      'or, if the loop needs files that git does not track, carry them into the worktree.',
  );
}

class Search {
  readonly #revisions: Revisions;
  readonly #steps = new Map<string, BisectStep>();

  constructor(revisions: Revisions) {
    this.#revisions = revisions;
  }

  verdictOf(revision: string): BisectStep['verdict'] | undefined {
    return this.#steps.get(revision)?.verdict;
  }

  async checkEnds(leastRepeats: number): Promise<void> {
    const { good, bad } = this.#revisions;
    const tries = Math.max(TRIES_AT_BAD_END, leastRepeats);
    const verdict = await this.test(bad, tries);
    if (verdict !== 'bad') {
      const problem = verdict === 'good' ? `passed ${tries} times` : 'was skipped, or failed without the symptom,';
      throw new FaultlineError(
        'bad-revision-passes',
        `The loop ${problem} at ${bad.slice(0, 12)}, which should be bad. Only committed files are tested: check the revision and the loop.`,
      );
    }
    if ((await this.test(good, 1)) === 'bad') throw goodFails(good);
  }

  /** Until it fails or is skipped, or has passed `repeats` times in all. */
  async test(revision: string, repeats: number): Promise<BisectStep['verdict']> {
    let step = this.#steps.get(revision) ?? (await this.#attempt(revision));
    while (step.verdict === 'good' && step.runs < repeats) step = await this.#attempt(revision);
    return step.verdict;
  }

  async stepRepeats(): Promise<number> {
    await this.#measure();
    return this.#isFlaky() ? repeatsNeeded(this.#seen(), STEP_RISK) : 1;
  }

  async findMissedFailure(revisions: readonly string[], leastRepeats: number): Promise<string | undefined> {
    await this.#measure();
    const repeats = repeatsNeeded(this.#seen(), FINAL_RISK[this.#isFlaky() ? 'flaky' : 'steady']);
    for (const revision of revisions) {
      if ((await this.test(revision, Math.max(leastRepeats, repeats))) === 'bad') return revision;
    }
    return undefined;
  }

  conclude(suspects: string[], edge: readonly string[]): Bisection {
    const checked = edge
      .flatMap((revision) => this.#steps.get(revision) ?? [])
      .filter((step) => step.verdict === 'good');
    return {
      firstBad: suspects.length === 1 && checked.length === edge.length ? suspects[0] : null,
      suspects,
      flaky: this.#isFlaky(),
      risk: checked.reduce((sum, step) => sum + chanceOfPassing(this.#seen(), step.runs), 0),
      steps: [...this.#steps.values()],
    };
  }

  async #attempt(revision: string): Promise<BisectStep> {
    const step = this.#steps.get(revision) ?? { revision, runs: 0, failures: 0, verdict: 'good' };
    const outcome = await this.#revisions.attempt(revision);
    step.runs++;
    if (outcome === 'red') step.failures++;
    if (step.failures > 0) step.verdict = 'bad';
    else if (outcome !== 'green') step.verdict = 'skipped';
    this.#steps.set(revision, step);
    return step;
  }

  async #measure(): Promise<void> {
    const wanted = (): number => FAILURES_TO_MEASURE[this.#isFlaky() ? 'flaky' : 'steady'];
    while (this.#seen().failures < wanted() && this.#seen().runs < TRIES_AT_BAD_END * wanted()) {
      await this.#attempt(this.#revisions.bad);
    }
  }

  /** Only the bad end's runs: the others are known to be bad because they failed, so they would overstate the rate. */
  #seen(): Tally {
    return this.#steps.get(this.#revisions.bad) ?? { runs: 0, failures: 0 };
  }

  #isFlaky(): boolean {
    return [...this.#steps.values()].some(({ runs, failures }) => failures > 0 && failures < runs);
  }
}
