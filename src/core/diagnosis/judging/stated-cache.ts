// A quantized KV cache that the runtime was told to use is within the tolerance, and can still be what spoils its output.
import { GGML_CACHE_TYPES } from '../../model/patch/stage-schema.ts';
import type { Stage } from '../../reference/stages.ts';
import { asHypothesis, defineKind } from '../causes/kinds/forms.ts';
import { ggmlRoundings, heldIn, narrowType } from '../causes/kinds/narrow-type.ts';
import { cachePlaces } from '../causes/kinds/places.ts';
import { patchOf } from '../search/scope.ts';
import { searchScope, type Proven } from '../search/search.ts';
import type { Trial } from '../search/trial.ts';
import { rowDistance, sharedRows } from './distance.ts';
import { VERIFIED_FAULT } from './fault-bound.ts';

interface CostlyCache {
  fault: Proven;
  /** Of the token whose row the rounding moves most. */
  error: number;
  token: number;
}

/** The cache's rounding, where replaying it reproduces the stage, and moves a token's row by over 10%. */
export async function costlyCache(trial: Trial, suspects: Stage[]): Promise<CostlyCache | null> {
  const { bench, name, model, verdict } = trial;
  const type = GGML_CACHE_TYPES.find((one) => one === bench.replay.noise.kvStorage);
  const attentions = suspects.filter(({ operation }) => operation === 'attention');
  if (!type || attentions.length !== 1 || verdict.bound < VERIFIED_FAULT) return null;
  const [attention] = attentions;
  const stated = defineKind({ ...narrowType, inRuntime: "The cache's type: in llama.cpp, -ctk and -ctv." }, (site) =>
    cachePlaces(site, attention).flatMap((place) =>
      ggmlRoundings(type, place.value.headDim).map((round) => asHypothesis(heldIn(place, round))),
    ),
  );
  const scope = { layers: [attention.layer as number], phase: 'both' as const };
  const [fault] = await searchScope(trial, { suspects: attentions, scope, causes: [stated] }, Infinity);
  const patched = fault && (await trial.apply(patchOf(fault, model.layerCount)));
  if (!patched) return null;
  const rows = sharedRows(await bench.replay.expected(patched, name, 'trial'), verdict.expected);
  const worst = rows.reduce((found, row) => (rowDistance(row) > rowDistance(found) ? row : found));
  const error = rowDistance(worst);
  return error > VERIFIED_FAULT ? { fault, error, token: worst.token } : null;
}
