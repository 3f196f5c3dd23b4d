import type { FirstWrong } from '../evidence.ts';
import { placeOfStage } from '../labels.ts';

/** Words the first divergence for `tell` while the diagnosis goes on, and again only when more is known of it. */
export function tellingOnce(tell: (finding: string) => void): (wrong: FirstWrong) => void {
  let told = '';
  let isInTokens = false;
  return (wrong) => {
    if (isInTokens) return;
    isInTokens = wrong.step === 'tokens';
    // Only the result knows whether every stage before it was verified.
    const where = `The candidate diverges from the reference at ${isInTokens ? '' : 'or before '}${placeOfStage(wrong)}`;
    const finding = wrong.cause ? `${where}, and ${wrong.cause} reproduces it.` : `${where}.`;
    if (finding !== told) tell(finding);
    told = finding;
  };
}
