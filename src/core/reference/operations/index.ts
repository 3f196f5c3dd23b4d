import type { Operation } from '../../model/graph/settings.ts';
import { LOOP_STEP, type CpuOperation, type WeightedStage } from '../operation.ts';
import { activation } from './activation.ts';
import { attention } from './attention.ts';
import { convolution } from './convolution.ts';
import { deltaRule } from './delta-rule.ts';
import { embed } from './embed.ts';
import { experts } from './experts.ts';
import { linear } from './linear.ts';
import { module } from './module.ts';
import { norm } from './norm.ts';
import { pool } from './pool.ts';
import { rope } from './rope.ts';
import { router } from './router.ts';
import { scale } from './scale.ts';
import { select } from './select.ts';
import { softcap } from './softcap.ts';
import { sum } from './sum.ts';

const CPU_OPERATIONS: { [Name in Operation]: CpuOperation<Name> } = {
  embed,
  norm,
  linear,
  rope,
  attention,
  activation,
  sum,
  softcap,
  scale,
  select,
  pool,
  module,
  router,
  experts,
  convolution,
  delta_rule: deltaRule,
  copy: { roundings: 0, cost: () => 0, run: (_, [input]) => input },
};

export function operationOf({ operation }: { operation: Operation }): CpuOperation<Operation> {
  return CPU_OPERATIONS[operation] as CpuOperation<Operation>;
}

/** In multiply-adds of a matrix product: a measure of time that is the same on every machine. */
export function costOf(stage: WeightedStage, rows: number): number {
  return operationOf(stage).cost?.(stage, rows) ?? 4 * LOOP_STEP * rows * stage.width;
}
