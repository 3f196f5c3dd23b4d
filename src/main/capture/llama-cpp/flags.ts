// Turns llama.cpp's usual flags into the recorder's settings. Its own parser is in a library whose headers are not installed.
import { FaultlineError } from '../../../core/errors.ts';

/** Gives KEY=VALUE settings, or undefined for a value that the flag does not take. */
type Reader = (value: string) => string[] | undefined;

const EXPERTS = String.raw`\.ffn_(up|down|gate|gate_up)_(ch|)exps`;

function matching(key: string, pattern: RegExp): Reader {
  return (value) => (pattern.test(value) ? [`${key}=${value}`] : undefined);
}

const whole = (key: string): Reader => matching(key, /^-?\d{1,9}$/);
const real = (key: string): Reader => matching(key, /^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i);

/** The values are those of llama.h's enums. */
function choice(key: string, values: Record<string, number>): Reader {
  return (value) => (Object.hasOwn(values, value) ? [`${key}=${values[value]}`] : undefined);
}

function each(read: Reader, separator = /,/): Reader {
  return (value) => {
    const parts = value.split(separator).map(read);
    return parts.includes(undefined) ? undefined : parts.flatMap((part) => part ?? []);
  };
}

function threads(key: string): Reader {
  return (value) => (/^(0|-\d+)$/.test(value) ? [] : whole(key)(value));
}

const ALL_LAYERS = 9999;
const FLASH_ATTENTION = { on: 1, enabled: 1, true: 1, 1: 1, off: 0, disabled: 0, false: 0, 0: 0, auto: -1 };

const WITH_VALUE: Record<string, Reader> = {
  '-t --threads': threads('n_threads'),
  '-tb --threads-batch': threads('n_threads_batch'),
  '-c --ctx-size': whole('n_ctx'),
  '-b --batch-size': whole('n_batch'),
  '-ub --ubatch-size': whole('n_ubatch'),
  '-fa --flash-attn': choice('flash_attn_type', FLASH_ATTENTION),
  '-ctk --cache-type-k': matching('type_k', /^\w+$/),
  '-ctv --cache-type-v': matching('type_v', /^\w+$/),
  '--rope-scaling': choice('rope_scaling_type', { none: 0, linear: 1, yarn: 2 }),
  '--rope-scale': (value) => real('rope_freq_scale')(String(1 / Number(value))),
  '--rope-freq-base': real('rope_freq_base'),
  '--rope-freq-scale': real('rope_freq_scale'),
  '--yarn-orig-ctx': whole('yarn_orig_ctx'),
  '--yarn-ext-factor': real('yarn_ext_factor'),
  '--yarn-attn-factor': real('yarn_attn_factor'),
  '--yarn-beta-slow': real('yarn_beta_slow'),
  '--yarn-beta-fast': real('yarn_beta_fast'),
  '--pooling': choice('pooling_type', { none: 0, mean: 1, cls: 2, last: 3, rank: 4 }),
  '--attention': choice('attention_type', { causal: 0, 'non-causal': 1 }),
  '-ngl --gpu-layers --n-gpu-layers': (value) =>
    whole('n_gpu_layers')(/^(all|auto|-\d+)$/.test(value) ? String(ALL_LAYERS) : value),
  '-dev --device': each(matching('device', /^\w+$/)),
  '-sm --split-mode': choice('split_mode', { none: 0, layer: 1, row: 2, tensor: 3 }),
  '-ts --tensor-split': each(real('tensor_split'), /[,/]/),
  '-mg --main-gpu': whole('main_gpu'),
  '-ot --override-tensor': each(matching('placement', /.=\w+$/)),
  '-ncmoe --n-cpu-moe': (value) =>
    /^\d{1,3}$/.test(value)
      ? Array.from({ length: Number(value) }, (_, layer) => `placement=blk\\.${layer}${EXPERTS}=CPU`)
      : undefined,
  '--override-kv': each(
    matching('override', /^[^=]{1,127}=(int:-?\d+|float:[-+.\de]+|bool:(true|false)|str:.{0,127})$/),
  ),
};

const SWITCHES: Record<string, string> = {
  '--swa-full': 'swa_full=1',
  '-kvo --kv-offload': 'offload_kqv=1',
  '-nkvo --no-kv-offload': 'offload_kqv=0',
  '-kvu --kv-unified': 'kv_unified=1',
  '--repack': 'use_extra_bufts=1',
  '-nr --no-repack': 'use_extra_bufts=0',
  '--no-host': 'no_host=1',
  '--mlock': 'use_mlock=1',
  '--mmap': 'use_mmap=1',
  '--no-mmap': 'use_mmap=0',
  '-dio --direct-io': 'use_direct_io=1',
  '-ndio --no-direct-io': 'use_direct_io=0',
  '--op-offload': 'op_offload=1',
  '--no-op-offload': 'op_offload=0',
  '--check-tensors': 'check_tensors=1',
  '-cmoe --cpu-moe': `placement=${EXPERTS}=CPU`,
  '--embedding --embeddings': 'embeddings=1',
};

/** These change no tensor, and come along when a command line is pasted. */
const IDLE_SWITCHES = '-v --verbose --no-warmup --no-perf --perf --jinja --no-jinja -no-cnv --no-escape --offline';
const IDLE_WITH_VALUE =
  '-s --seed --temp --temperature --top-k --top-p --min-p --repeat-penalty --presence-penalty --frequency-penalty ' +
  '-fit --fit --host --port';

/** Faultline's own way to say the same. */
const REFUSED: Record<string, string> = {
  '-m --model -hf --hf-repo -mu --model-url': 'Name the model before --',
  '-p --prompt -f --file -bf --binary-file': 'Give the text with --prompt, before --',
  '--json --out --reference --with --chat --decode-steps --runtime-config': "It is Faultline's own: give it before --",
  '-n --predict --n-predict': 'Give --decode-steps, before --',
};

function lookUp<Entry>(table: Record<string, Entry>, flag: string): Entry | undefined {
  return Object.entries(table).find(([names]) => names.split(' ').includes(flag))?.[1];
}

interface RecorderFlags {
  settings: string[];
  /** Flags that play no part. */
  idle: string[];
  /** The first flag that only llama.cpp's own programs can take. */
  unknown?: string;
}

export function readFlags(args: string[]): RecorderFlags {
  const flags: RecorderFlags = { settings: [], idle: [] };
  const rest = args.filter((word) => word !== '--');
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const flag = word.startsWith('--') ? word.replaceAll('_', '-') : word;
    const [refusal, setting, read] = [lookUp(REFUSED, flag), lookUp(SWITCHES, flag), lookUp(WITH_VALUE, flag)];
    if (refusal) throw new FaultlineError('usage', `${flag} cannot be passed on to llama.cpp. ${refusal}.`);
    if (!flag.startsWith('-')) {
      throw new FaultlineError(
        'usage',
        `"${flag}" is no flag of llama.cpp's. Put a prompt of several words in quotes.`,
      );
    }
    if (setting) {
      flags.settings.push(setting);
    } else if (read) {
      // In older builds, -fa takes no value.
      const isBare = /^(-fa|--flash-attn)$/.test(flag) && (rest[0] ?? '-').startsWith('-');
      const value = isBare ? 'on' : rest.shift();
      const settings = value === undefined ? undefined : read(value);
      if (!settings) {
        const problem = value === undefined ? 'needs a value' : `does not take "${value}"`;
        throw new FaultlineError('usage', `llama.cpp's ${flag} ${problem}. See llama-cli --help.`);
      }
      flags.settings.push(...settings);
    } else if (`${IDLE_SWITCHES} ${IDLE_WITH_VALUE}`.split(' ').includes(flag)) {
      flags.idle.push(flag);
      if (IDLE_WITH_VALUE.split(' ').includes(flag)) rest.shift();
    } else {
      return { ...flags, unknown: flag };
    }
  }
  return flags;
}
