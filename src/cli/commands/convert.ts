import { readConvertConfig } from '../../core/convert/config.ts';
import { list } from '../../core/wording.ts';
import { readJsonArgument } from '../../main/config/read-config.ts';
import { cleanConversion } from '../../main/convert/output-files.ts';
import { recordConvert } from '../../main/convert/run-convert.ts';
import type { ConvertOptions } from '../options.ts';
import { EXIT, runCommand, usageError } from '../output.ts';
import { cleanText, convertText } from '../text/artifacts.ts';
import { warningLines } from '../text/layout.ts';

const USAGE = 'faultline convert SOURCE --to rdrr|gguf --type TYPE --out PATH';

export function convert(sourceArgument: string | undefined, options: ConvertOptions): Promise<void> {
  return runCommand({ source: sourceArgument, ...options }, async (task) => {
    const config = options.config === undefined ? {} : readConvertConfig(await readJsonArgument(options.config));
    const { to = config.to, type = config.type, out = config.out, overwrite = config.overwrite } = options;
    const source = sourceArgument ?? config.source;
    if (options.clean) {
      const path = out ?? source;
      if (path === undefined) throw usageError('Name what to clean: faultline convert --clean --out PATH');
      const result = await cleanConversion(path);
      return { result, exitCode: EXIT.green, text: () => cleanText(result) };
    }
    if (source === undefined || to === undefined || type === undefined || out === undefined) {
      const needed = Object.entries({ SOURCE: source, '--to': to, '--type': type, '--out': out });
      const missing = needed.filter(([, value]) => value === undefined).map(([name]) => name);
      throw usageError(`Give ${list(missing)}: ${USAGE}`);
    }
    const shardSize = options.shardSize === undefined ? config.shardSize : Number(options.shardSize);
    const request = { source, to, type, out, overwrite, shardSize };
    const result = await recordConvert(request, task);
    const warnings = warningLines(result.warnings);
    return { request, result, exitCode: EXIT.green, text: () => [convertText(result), ...warnings].join('\n') };
  });
}
