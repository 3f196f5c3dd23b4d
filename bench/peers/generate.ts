import { Argument, Command, Option } from 'commander';
import { wholeNumber } from '../../src/cli/arguments/parsers.ts';
import { syntheticFault, syntheticModel, syntheticQuantized, syntheticTwin, type Store } from './generated.ts';
import { MODEL_SHAPES, type ShapeName } from './model-shapes.ts';

const CANDIDATES = { twin: syntheticTwin, fault: syntheticFault, Q4_K_M: syntheticQuantized };

new Command('node bench/peers/generate.ts')
  .description('Writes a model of random weights as bench:peers does, unless it is there, and prints its path.')
  .addArgument(new Argument('<shape>').choices(Object.keys(MODEL_SHAPES)))
  .requiredOption('--cache <folder>', 'where generated files are kept')
  .option('--layers <count>', 'at most this many layers', wholeNumber(1, 1000))
  .addOption(
    new Option(
      '--candidate <kind>',
      "also a second folder of the same files, one with layer 0's o_proj transposed, or a quantized GGUF",
    ).choices(Object.keys(CANDIDATES)),
  )
  .action((shape: ShapeName, { candidate, ...store }: Store & { candidate?: keyof typeof CANDIDATES }) => {
    console.log(syntheticModel(store, shape));
    if (candidate) console.log(CANDIDATES[candidate](store, shape));
  })
  .parse();
