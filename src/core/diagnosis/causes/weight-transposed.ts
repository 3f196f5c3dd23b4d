import type { Weight } from '../../model/weight.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { namesOf } from './names.ts';
import { FUSED_GROUPS, singlesAndGroups, suspectedMatrices, transforming } from './sites.ts';

const isSquare = (weight: Weight): boolean => weight.rows === weight.columns;

export const weightTransposed: TensorCause = {
  id: 'weight-transposed',
  inRuntime:
    "The loader or the product's kernel: GPT-2's Conv1D weights are stored [in, out], and GGUF lists the fastest " +
    'axis first. A square matrix passes every shape check either way.',
  inFiles:
    "The converter: GPT-2's Conv1D weights are stored [in, out], GGUF lists the fastest axis first, and an RDRR " +
    'tensor has a layout field. A square matrix passes every shape check either way.',
  fix: 'Store or read the matrix as [out, in], row by row.',
  propose: (site) =>
    singlesAndGroups(suspectedMatrices(site), [isSquare, ...FUSED_GROUPS]).flatMap((group) => {
      const forms = group.every(isSquare) ? [true] : [true, 'inverse' as const];
      return forms.map((transpose): TensorHypothesis => ({
        patch: () => transforming(group, { transpose }),
        undo: () => transforming(group, { transpose: transpose === true && !group.every(isSquare) ? 'inverse' : true }),
        subjects: namesOf(group),
        explain: (_, label) => `The ${group[0].rows} x ${group[0].columns} weights of ${label} are used transposed.`,
      }));
    }),
};
