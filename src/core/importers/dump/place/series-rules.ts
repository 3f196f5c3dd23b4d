// A series is one step in several layers. Once some members are placed, their rule places the others, right or wrong.
import { streamLayer, type Board, type TensorSeries, type Option, type DumpTensor } from './board.ts';
import type { Member } from './series.ts';
import type { Slot } from './guided-run.ts';
import { isHiddenStates } from './name-hints.ts';

/** The member numbered N is `role` of layer N - offset. */
export interface Rule {
  role: string;
  offset: number;
  isAdjacent: boolean;
}

/** Null for a step outside the layers, other than the two ends of the residual stream. */
export function ruleOf(board: Board, number: number | null, { slot, isAdjacent }: Option): Rule | null {
  const layer = streamLayer(slot, board.layerCount);
  if (number === null || layer === null) return null;
  return { role: slot.layer === null ? 'layer_output' : slot.role, offset: number - layer, isAdjacent };
}

export function slotBy(board: Board, { role, offset }: Rule, { number }: Member<DumpTensor>): Slot | undefined {
  return number === null ? undefined : board.slotAt(role, number - offset);
}

/** Whether each member has a layer by the rule. One more may follow the last layer's output: the final norm. */
export function coversSeries(board: Board, rule: Rule, series: TensorSeries): boolean {
  return series.every((member) => slotBy(board, rule, member) ?? isPastStream(board, rule, member));
}

function isPastStream(board: Board, { role, offset }: Rule, { number }: Member<DumpTensor>): boolean {
  return role === 'layer_output' && number === board.layerCount + offset;
}

/** The rule that its placed members follow. Null where none is placed, or where they show that it is no series. */
export function ruleOfSeries(board: Board, series: TensorSeries): Rule | null {
  const votes = series.flatMap((member) => {
    const seat = board.seats.get(member.tensor);
    const rule = seat && ruleOf(board, member.number, seat);
    return rule ? [{ rule, slot: seat.slot }] : [];
  });
  const inLayers = votes.filter(({ slot }) => slot.role !== 'final_norm');
  const rules = (inLayers.length > 0 ? inLayers : votes).map(({ rule }) => rule);
  const [commonest] = [...Map.groupBy(rules, (rule) => JSON.stringify(rule)).values()].sort(
    (a, b) => b.length - a.length,
  );
  if (!commonest || commonest.length <= (2 / 3) * rules.length) return null;
  return coversSeries(board, commonest[0], series) ? commonest[0] : null;
}

/** A list that begins with the embeddings ends with the last layer's output or, as Transformers' does, the final norm. */
export function endOfStream(board: Board, rule: Rule, series: TensorSeries, member: Member<DumpTensor>): Slot[] | null {
  const slot = slotBy(board, rule, member);
  const finalNorm = board.slotNamed('final_norm');
  if (!finalNorm || member !== series.at(-1)) return null;
  if (isPastStream(board, rule, member)) return [finalNorm];
  const isLast = slot?.role === 'layer_output' && slot.layer === board.layerCount - 1;
  const beginsEarlier = slotBy(board, rule, series[0])?.role === 'embeddings';
  const isLikeTransformers = rule.offset === 1 && isHiddenStates(member.tensor.name);
  return isLast && (beginsEarlier || isLikeTransformers) ? [slot, finalNorm] : null;
}

/** Seats the open members by the rule of the placed ones. */
export function extendSeries(board: Board, series: TensorSeries): void {
  const rule = ruleOfSeries(board, series);
  const model = series.find(({ tensor }) => board.seats.has(tensor))?.tensor.name;
  if (!rule) return;
  for (const member of series.filter(({ tensor }) => !board.seats.has(tensor))) {
    const slot = slotBy(board, rule, member);
    if (!slot || !board.isFree(slot) || endOfStream(board, rule, series, member)) continue;
    const reason = `It is numbered like ${model}, so it is the same step of another layer.`;
    board.seat(member.tensor, { slot, isAdjacent: rule.isAdjacent, reason, isInferred: !member.tensor.named });
  }
}
