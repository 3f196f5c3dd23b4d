import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runConvert } from '../../src/main/convert/run-convert.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { llamaCpp, python, run } from './transformers/record.ts';

const SOURCE = 'hf:HuggingFaceTB/SmolLM2-135M-Instruct';
const ON_A_SOFTWARE_ADAPTER = { timeout: 600_000 };

const TRANSPOSE_ONE_MATRIX = `
import sys, gguf
tensor = next(t for t in gguf.GGUFReader(sys.argv[1], "r+").tensors if t.name == "blk.17.attn_output.weight")
tensor.data[...] = tensor.data.T.copy()
`;

test.skipIf(!python || !llamaCpp)(
  'a quantized SmolLM2 with a conversion fault is diagnosed and mended in the window',
  async () => {
    const [f16, quantized] = ['f16', 'Q4_K_M'].map((type) =>
      join(temporaryFolder(), `SmolLM2-135M-Instruct-${type}.gguf`),
    );
    await runConvert({ source: SOURCE, to: 'gguf', type: 'F16', out: f16 });
    await run(python!, ['-c', TRANSPOSE_ONE_MATRIX, f16]);
    await run(join(llamaCpp!, 'llama-quantize'), [f16, quantized, 'Q4_K_M']);

    const { page, consoleProblems } = await openWorkbench();
    const press = (name: string) => page.getByRole('main').getByRole('button', { name, exact: true }).click();
    const verdict = page.getByRole('region', { name: 'Verdict' });
    await page.getByRole('combobox', { name: 'Your model', exact: true }).fill(quantized);
    await press(`Use ${SOURCE}`);
    await saveScreenshots(page, 'smollm2-form');
    await press('Diagnose');
    await expectPage(verdict).toContainText(
      /attention_output in layer 17.*weight-transposed, confirmed/s,
      ON_A_SOFTWARE_ADAPTER,
    );
    await saveScreenshots(page, 'smollm2-red');
    expect(await accessibilityProblems(page)).toEqual([]);

    await press('Apply the fix and run again');
    await expectPage(verdict).toContainText('Match', ON_A_SOFTWARE_ADAPTER);
    await saveScreenshots(page, 'smollm2-green');
    expect(consoleProblems).toEqual([]);
  },
);
