// Each address of the Diagnose view has a form of its own, so neither Back nor a demo replaces what was typed.
import type { DiagnosisRequest } from '../../../core/diagnosis/result.ts';
import { newId } from '../../../core/history/run.ts';
import { Draft } from '../../shell/draft.svelte.ts';
import { draftOf, type RequestDraft } from './draft.ts';

/** The route's parameters: a saved run with its inputs, or a form that has no run. */
export type FormPlace = { run: string } | { form: string };

const forms = new Map<string, Draft<RequestDraft>>();

/** The form that the side bar leads to: the last that was begun, until it has given a result. */
const unsent = new Draft('diagnosis.unsent', { form: '' }).value;

export function keyOf(place: FormPlace): string {
  return 'run' in place ? `run.${place.run}` : `form.${place.form}`;
}

/** A run's form starts from that run's request. */
export function formAt(place: FormPlace, request?: DiagnosisRequest): Draft<RequestDraft> {
  const key = keyOf(place);
  const form = forms.get(key) ?? new Draft(`diagnosis.${key}`, draftOf(request ?? {}));
  forms.set(key, form);
  return form;
}

/** Undefined for a form that this page has not shown. */
export function openedFormAt(place: FormPlace): Draft<RequestDraft> | undefined {
  return forms.get(keyOf(place));
}

export function newForm(request: Partial<DiagnosisRequest>): { form: string } {
  const place = { form: newId() };
  formAt(place).value = draftOf(request);
  return place;
}

export function beginUnsentForm(request: Partial<DiagnosisRequest>): FormPlace {
  unsent.form = newForm(request).form;
  return { form: unsent.form };
}

export function unsentForm(): FormPlace {
  return unsent.form ? { form: unsent.form } : beginUnsentForm({});
}

/** What was typed, also while it ran, moves on to the new run's form. An earlier run gets its own inputs back. */
export function carryForm(from: FormPlace, run: string, request: DiagnosisRequest): void {
  const earlier = openedFormAt(from);
  if (earlier) {
    const typed: RequestDraft = JSON.parse(JSON.stringify(earlier.value));
    formAt({ run }, request).value = { ...typed, patchOwner: request.candidate, patchSetAside: '' };
  }
  if ('run' in from) earlier?.reset();
  else if (from.form === unsent.form) unsent.form = '';
}
