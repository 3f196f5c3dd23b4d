import type { PinVariable } from '../../../core/investigation/loops/failure-rate.ts';
import { SCRATCH_PLACEHOLDER, type Loop, type Variation } from '../../../core/investigation/loops/loop.ts';

const PINNED_SECONDS = 1_700_000_000;

// Node has no variable for either, so each is a module that runs before the program.
const SEEDED_RANDOM = 'let s=20240229;Math.random=()=>(s=s*48271%2147483647)/2147483647';
// The clock still ticks, from a fixed start: one that stood still would hang every wait for a deadline.
const FIXED_CLOCK =
  `const D=Date,n=D.now,o=${PINNED_SECONDS}e3-n();D.now=()=>n()+o;` +
  'globalThis.Date=new Proxy(D,{construct:(t,a,c)=>Reflect.construct(t,a.length?a:[D.now()],c)})';

/** Where to look, once a usual pin has located the cause. */
export const PIN_ADVICE: Record<PinVariable, string> = {
  seed: 'Look for random numbers without a seed, or for code that relies on the order of a set or a hash map.',
  clock: 'Look for code that reads the date, the time or the time zone, and pass it a fixed one.',
  parallelism: 'Look for state that threads or runs share, or for a sum whose order changes.',
  fixture: 'Look for temporary files that one run leaves for the next.',
  network: 'Look for a download or a request, and replace it with a local copy.',
  order: 'Look for a test that needs, or leaves, the state of another.',
};

function all(names: string, value: string): Record<string, string> {
  return Object.fromEntries(names.split(' ').map((name) => [name, value]));
}

/** The variables by which common runtimes and test runners hold one thing still. A project may need its own. */
export function usualPin(variable: PinVariable, loop: Loop): Variation {
  const adding = (name: string, option: string): Record<string, string> => ({
    [name]: `${loop.env?.[name] ?? process.env[name] ?? ''} ${option}`.trim(),
  });
  const preloading = (source: string): Record<string, string> =>
    adding('NODE_OPTIONS', `--import=data:text/javascript,${encodeURIComponent(source)}`);
  const pins: Record<PinVariable, Record<string, string>> = {
    seed: { ...all('SEED RANDOM_SEED TEST_SEED PYTHONHASHSEED', '1'), ...preloading(SEEDED_RANDOM) },
    clock: { TZ: 'UTC', SOURCE_DATE_EPOCH: String(PINNED_SECONDS), ...preloading(FIXED_CLOCK) },
    parallelism: all(
      'OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS RAYON_NUM_THREADS RUST_TEST_THREADS GOMAXPROCS UV_THREADPOOL_SIZE ' +
        'VITEST_MAX_WORKERS PYTEST_XDIST_AUTO_NUM_WORKERS',
      '1',
    ),
    fixture: all('TMPDIR TMP TEMP', SCRATCH_PLACEHOLDER),
    network: {
      ...all('HF_HUB_OFFLINE TRANSFORMERS_OFFLINE PIP_NO_INDEX', '1'),
      ...all('npm_config_offline CARGO_NET_OFFLINE', 'true'),
      GOPROXY: 'off',
    },
    order: { ...adding('PYTEST_ADDOPTS', '-p no:randomly -p no:random_order'), ...adding('GOFLAGS', '-shuffle=off') },
  };
  return { env: pins[variable] };
}
