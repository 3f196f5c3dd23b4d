// Messages are written, and stored, with the command line's flags. The window shows each flag as its own control.

/** By flag: the label of its field in the window. */
export const FLAG_FIELDS: Readonly<Partial<Record<string, string>>> = {
  '--reference': 'Reference',
  '--against': 'Source',
  '--adapter': 'LoRA adapter',
  '--report': 'Conversion report',
  '--prompt': 'Prompt',
  '--prompt-tokens': 'Prompt length',
  '--model': 'Weights that it loaded',
  '--control': 'Control',
  '--precision': 'Precision of the trace',
  '--weights': 'Weight type of the trace',
  '--activations': 'Activations of the trace',
  '--name-map': 'Tensor names',
  '--decode-steps': 'Decode steps',
  '--layers': 'Layers to judge',
  '--engine': 'Run the candidate on',
  '--reference-engine': 'Run the reference in',
  '--with': 'Runtime',
  '--program': 'Where it is',
  '--provider': 'Provider',
  '--served-model': 'Served model',
  '--seed': 'Seed',
  '--timeout': 'Timeout',
};

/** By flag: how the label of its button or check box begins. */
export const FLAG_SWITCHES: Readonly<Partial<Record<string, string>>> = {
  '--overwrite': 'Overwrite',
  '--clean': 'Clean up',
  '--chat': 'Put it through the chat template',
  '--greedy': 'The saved answer was made at temperature 0',
  '--trust-remote-code': 'Let Transformers run the Python code',
};

const VALUE = String.raw`b?f\d\d|int\d|\d+|llama\.cpp|mlx|onnx|transformers|webgpu|CPU|all`;
const MENTION = new RegExp(
  String.raw`"[^"]*"|(?<=^|[\w,.;] )(?:(with|as) )?(?:(?:check|convert|diagnose) )?(--[a-z][a-z-]*)(?![\w=-])(?: (${VALUE})\b)?`,
  'g',
);
/** An aside for the command line alone, in a sentence that is whole without it. */
const ASIDE = / \(--[a-z][a-z-]*\)/g;

/** What is quoted, another program's flags, and the lines after the first, which hold its output, stay as they are. */
export function inWindowWords(message: string): string {
  const [first, ...output] = message.split('\n');
  const line = first.replace(ASIDE, '').replace('"faultline diagnose" measures', 'A diagnosis measures');
  const reworded = line.replace(MENTION, (whole, link?: string, flag?: string, value?: string, at?: number) => {
    const [field, button] = [FLAG_FIELDS[flag ?? ''], FLAG_SWITCHES[flag ?? '']];
    const lead = link ? `${link} ` : '';
    if (button) return `${lead}“${button}”${value ? ` ${value}` : ''}`;
    if (!field) return whole;
    if (value) return `${lead}“${field}” set to ${value}`;
    const startsSentence = /(^|\. )$/.test(line.slice(0, at));
    return `${link ? 'in ' : ''}${startsSentence ? 'The' : 'the'} “${field}” field`;
  });
  return [reworded, ...output].join('\n');
}
