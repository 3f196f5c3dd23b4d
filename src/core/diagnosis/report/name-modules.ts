// Which of the checkpoint's modules computes each stage: the name that its users can search their code for.
import type { Network } from '../../model/model.ts';
import type { StageSpec } from '../../model/spec.ts';
import type { StageResult } from '../result.ts';

/** A module's name, split at its dots. */
type Path = string[];

export function withModules(stages: StageResult[], { spec, weights }: Network): StageResult[] {
  const specs = new Map(spec.stages.map((stage) => [stage.name, stage]));
  const recorded = new Set(stages.flatMap(({ name, status }) => (status === 'not-recorded' ? [] : name)));

  function ownModules(stage: StageSpec): Path[] {
    const tensors = stage.weights.flatMap((name) => weights.get(name)?.stored.name ?? []);
    return tensors.map((tensor) => tensor.replace(/\.(weight|bias)$/, '').split('.'));
  }

  /** `start`, and what leads to it, as far back as `goesOn` allows. */
  function leadingTo(start: StageSpec, goesOn: (reader: StageSpec, input: StageSpec) => boolean): StageSpec[] {
    const found = new Set([start]);
    for (const reader of found) {
      for (const input of reader.inputs.flatMap((name) => specs.get(name) ?? [])) {
        if (goesOn(reader, input)) found.add(input);
      }
    }
    return [...found];
  }

  /** A stage without weights, such as RoPE, belongs to the parent of the modules that feed it. */
  function homesOf(stage: StageSpec): Path[] {
    if (stage.weights.length > 0 || stage.operation === 'copy') return ownModules(stage);
    const feeding = leadingTo(stage, (reader, input) => reader.weights.length === 0 && input.layer === stage.layer);
    return feeding.flatMap(ownModules).map((path) => path.slice(0, -1));
  }

  return stages.map((stage) => {
    const own = specs.get(stage.name);
    // A tied head would be named for the embeddings.
    if (!own || !recorded.has(stage.name) || stage.step === 'logits') return stage;
    const sinceRecorded = leadingTo(own, (_, input) => !recorded.has(input.name));
    const module = commonStart(
      sinceRecorded.filter((each) => each === own || each.operation !== 'sum').flatMap(homesOf),
    );
    const isTelling = stage.layer === null || module.includes(String(stage.layer));
    return module.length > 1 && isTelling ? { ...stage, module: module.join('.') } : stage;
  });
}

function commonStart(paths: Path[]): Path {
  const [first = []] = paths;
  const length = first.findIndex((part, index) => paths.some((path) => path[index] !== part));
  return length < 0 ? first : first.slice(0, length);
}
