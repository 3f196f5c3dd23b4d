// Ollama's converter writes Gemma 3 in a form of its own, which Ollama translates for llama.cpp as it loads the file.
import type { Artifact, GgufArtifact, GgufValue } from '../../formats/artifact.ts';

const EPSILON = 'gemma3.attention.layer_norm_rms_epsilon';
const RENAMED = new Map([
  ['gemma3.rope.global.freq_base', 'gemma3.rope.freq_base'],
  ['gemma3.rope.local.freq_base', 'gemma3.rope.freq_base_swa'],
  ['gemma3.rope.scaling.extrapolation_factor', 'gemma3.rope.scaling.yarn_ext_factor'],
  ['gemma3.rope.scaling.beta_fast', 'gemma3.rope.scaling.yarn_beta_fast'],
  ['gemma3.rope.scaling.beta_slow', 'gemma3.rope.scaling.yarn_beta_slow'],
]);
const OWN_KEYS =
  /^gemma3\.(mm\.tokens_per_image|rope\.(global|local)\.freq_base)$|^tokenizer\.ggml\.add_(padding|unknown)_token$/;
const VISION = { keys: /^gemma3\.(vision|mm)\./, tensors: /^(v|mm)\./ };
/** Ollama tells the sizes whose RoPE is scaled, 4B and up, by this context length. */
const SCALED_CONTEXT = 131_072;

export function isOllamaDialect(artifact: Artifact): artifact is GgufArtifact {
  if (artifact.format !== 'gguf' || artifact.metadata.get('general.architecture') !== 'gemma3') return false;
  const { metadata, tensors } = artifact;
  return (
    !metadata.has(EPSILON) ||
    [...metadata.keys()].some((key) => OWN_KEYS.test(key)) ||
    [...tensors.keys()].some((name) => VISION.tensors.test(name))
  );
}

/** The text model as Ollama hands it to llama.cpp. Any other artifact is given back as it is. */
export function inCommonDialect(artifact: Artifact): Artifact {
  if (!isOllamaDialect(artifact)) return artifact;
  const stated = [...artifact.metadata].filter(([key]) => !VISION.keys.test(key));
  const metadata = new Map<string, GgufValue>([
    ...defaultsFor(artifact),
    ...stated.flatMap(([key, value]): [string, GgufValue][] => {
      const common = RENAMED.get(key);
      return common ? [[common, value]] : [];
    }),
    ...stated.filter(([key]) => !RENAMED.has(key)),
  ]);
  // The vocabulary may go on with an image token that has no row.
  const rows = artifact.tensors.get('token_embd.weight')?.shape[0];
  if (rows !== undefined) metadata.set('gemma3.vocab_size', rows);
  const tensors = new Map([...artifact.tensors].filter(([name]) => !VISION.tensors.test(name)));
  return { ...artifact, metadata, tensors };
}

function defaultsFor({ metadata }: GgufArtifact): [string, GgufValue][] {
  const defaults: [string, GgufValue][] = [
    [EPSILON, 1e-6],
    ['gemma3.rope.freq_base', 1_000_000],
  ];
  if (Number(metadata.get('gemma3.context_length')) >= SCALED_CONTEXT) defaults.push(['gemma3.rope.scaling.factor', 8]);
  return defaults;
}
