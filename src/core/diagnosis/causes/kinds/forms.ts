// What the kinds of mistake share: each is searched for over the stages and values of a site, whatever block made them.
import { mergePatch, sameJson } from '../../../formats/json.ts';
import { localName } from '../../../model/graph/local-names.ts';
import type { StageEdits } from '../../../model/patch/stage-schema.ts';
import type { Stage } from '../../../reference/stages.ts';
import type { Gauge } from '../../search/gauge.ts';
import type { CauseText, TensorHypothesis, Site, TensorCause } from '../../search/hypothesis.ts';

export type GaugedSite = Site & { gauge: Gauge };

/** One mistake, with nothing left to fit. */
export interface KindForm extends Pick<TensorHypothesis, 'subjects' | 'phases' | 'isSeenLater'> {
  edits: StageEdits;
  /** `subjects` lists all that the same mistake was found in. */
  says(subjects: string): string;
}

export function defineKind(
  text: CauseText,
  find: (site: GaugedSite) => (KindForm | TensorHypothesis)[] | Promise<(KindForm | TensorHypothesis)[]>,
): TensorCause {
  return {
    ...text,
    async propose({ gauge, ...site }) {
      const found = gauge ? await find({ ...site, gauge }) : [];
      return found.map((form) => ('edits' in form ? asHypothesis(form) : form));
    },
  };
}

export function asHypothesis({ edits, says, ...rest }: KindForm): TensorHypothesis {
  return { ...rest, patch: () => ({ stages: edits }), explain: (_, subjects) => says(subjects) };
}

/** What a patch calls the stage, at this site. */
export function nameIn({ suspects: [{ layer }] }: Site, { name }: Pick<Stage, 'name'>): string {
  return localName(name, layer);
}

export function stageNamed({ gauge }: GaugedSite, name: string): Stage {
  return gauge.trial.bench.reference.stage(name);
}

export function readersOf({ gauge }: GaugedSite, { name }: Stage): Stage[] {
  return gauge.graph.filter(({ inputs }) => inputs.includes(name));
}

export function isSuspected({ suspects }: Site, stage: Stage): boolean {
  return suspects.some(({ name }) => name === stage.name);
}

/** The values of this width that a runtime still has at hand as it runs `stage`, the latest first. */
export function valuesBefore(site: GaugedSite, stage: Stage, width: number): Stage[] {
  const { graph } = site.gauge;
  const earlier = graph.slice(0, graph.indexOf(stageNamed(site, stage.name)));
  const layer = stage.layer ?? earlier.findLast((other) => other.layer !== null)?.layer ?? null;
  const input = layer ? `layers.${layer - 1}.layer_output` : 'embeddings';
  const near = earlier.filter((other) => other.layer === layer || other.name === input);
  const copied = new Set(near.flatMap((other) => (other.operation === 'copy' ? other.inputs : [])));
  return near.filter((other) => other.width === width && !copied.has(other.name)).reverse();
}

/** The same stage in another layer. */
export function inLayer(site: GaugedSite, stage: Stage, layer: number): Stage | undefined {
  if (stage.layer === null || layer === stage.layer) return undefined;
  const name = `layers.${layer}.${localName(stage.name, stage.layer)}`;
  return site.gauge.graph.find((other) => other.name === name && other.width === stage.width);
}

const FFN_TWINS: Record<string, string | undefined> = {
  'previous.layer_output': 'attention_residual',
  input_norm: 'ffn_input',
  attention_output: 'ffn_output',
  post_attention_norm: 'post_ffn_norm',
  attention_residual: 'layer_output',
};

/** One piece of code often serves the queries and the keys, or both halves of a layer. */
function twinName(name: string): string {
  return FFN_TWINS[name] ?? name.replace(/^q_/, 'k_');
}

/** Each suspect's forms, then those that its twin shares. `anyTwin`: also where that is not suspected. */
export function withTwins(site: GaugedSite, formsOf: (stage: Stage) => KindForm[], anyTwin = false): KindForm[] {
  const singles = site.suspects.toReversed().map((stage) => ({ stage, forms: formsOf(stage) }));
  const pairs = singles.flatMap(({ stage, forms }) => {
    const name = `layers.${stage.layer}.${twinName(nameIn(site, stage))}`;
    const twin = (anyTwin ? site.gauge.graph : site.suspects).find((other) => other.name === name);
    const others = twin && twin.name !== stage.name ? formsOf(twin) : [];
    return forms.flatMap((form) => {
      const renamed: unknown = JSON.parse(JSON.stringify(form.edits).replace(/[\w.]+(?=")/g, twinName));
      const other = others.find(({ edits }) => sameJson(edits, renamed));
      return other ? [joined(form, other)] : [];
    });
  });
  return [...singles.flatMap(({ forms }) => forms), ...pairs];
}

function joined(first: KindForm, second: KindForm): KindForm {
  const edits = mergePatch(first.edits, second.edits) as StageEdits;
  const subjects = [first, second].flatMap((form) => form.subjects ?? []);
  if (first.says('') === second.says('')) return { ...first, edits, subjects };
  const says = (): string => [first, second].map((form) => form.says(form.subjects?.[0] ?? '')).join(' ');
  return { ...first, edits, subjects: [], says };
}
