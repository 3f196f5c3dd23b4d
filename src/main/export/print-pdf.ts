import type { Task } from '../../core/task.ts';

export interface ExportTask extends Task {
  /** The desktop's own printer. Without it, a PDF needs Chromium. */
  printToPdf?: (html: string) => Promise<Uint8Array>;
}

/** Throws what `printPdf` would on a machine that has no printer. */
export async function requirePrinter({ printToPdf }: ExportTask): Promise<void> {
  if (!printToPdf) (await import('../hosts/chromium.ts')).requireChromium();
}

export async function printPdf(html: string, { printToPdf }: ExportTask): Promise<Uint8Array> {
  if (printToPdf) return printToPdf(html);
  const { context } = await (await import('../hosts/chromium.ts')).launchChromium();
  try {
    const page = await context.newPage();
    await page.setContent(html);
    return await page.pdf({ preferCSSPageSize: true, printBackground: true });
  } finally {
    await context.close();
  }
}
