import { resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { Action, LoopTask } from '../../core/investigation/actions.ts';
import type { Entry, Fact } from '../../core/investigation/entries.ts';
import { entriesOf, type Investigation } from '../../core/investigation/investigation.ts';
import { parseTraceback } from '../../core/investigation/tools/traceback.ts';
import { withoutUndefined } from '../../core/formats/json-leaves.ts';
import { ledgerRowSchema } from '../../core/ledger/ledger.ts';
import { openHistory } from '../history/history.ts';
import { requireFolder } from '../process/run-process.ts';
import { close, mergeInsight } from './actions/close.ts';
import type { ActionContext } from './actions/evidence.ts';
import { fix } from './actions/fix.ts';
import { flake, pin } from './actions/flakes.ts';
import { guard } from './actions/guard.ts';
import { judge, probe, requireHypothesis } from './actions/hypotheses.ts';
import { accept, run, setLoop } from './actions/loop.ts';
import { bisect, minimise } from './actions/narrowing.ts';
import { previewRollback, restore, rollBack } from './git/rollback.ts';
import { redactorOf } from './project-secrets.ts';
import { addFacts, loadInvestigation } from './store.ts';

/** Every change to an investigation, from the window and the command line alike. Returns the entries that it added. */
export async function performAction(id: string, action: Action, task: LoopTask): Promise<Entry[]> {
  const history = openHistory();
  const investigation = loadInvestigation(history, id);
  const context = { history, investigation, task, allowRepeats: action.allowRepeats ?? false };
  const added: Entry[] = [];
  // Each pin is saved as it ends, so that cancelling the rest loses none.
  for await (const facts of action.type === 'pin' ? pin(context, action) : [await factsOf(context, action)]) {
    const redacted = redactorOf(history, investigation).value(withoutRepeats(facts, investigation));
    added.push(...addFacts(history, investigation.id, redacted).entries.slice(-facts.length));
  }
  return added;
}

/** A run that confirms what is already a hypothesis settles that one, and adds no second. */
function withoutRepeats(facts: readonly Fact[], { hypotheses }: Investigation): Fact[] {
  return facts.map((fact) => {
    if (fact.type !== 'hypothesis' || !fact.confirmedBy) return fact;
    const same = hypotheses.find(({ statement }) => statement === fact.statement);
    return same ? { type: 'judged', hypothesis: same.number, status: 'confirmed', runId: fact.confirmedBy } : fact;
  });
}

function written(text: string, what: string): string {
  if (text.trim()) return text.trim();
  throw new FaultlineError('bad-input', `Write ${what}: it cannot be empty.`);
}

async function factsOf(context: ActionContext, action: Exclude<Action, { type: 'pin' }>): Promise<Fact[]> {
  const { history, investigation } = context;
  switch (action.type) {
    case 'triage': {
      const triage = withoutUndefined(action.triage);
      if (Object.keys(triage).length === 0) {
        throw new FaultlineError('bad-input', 'Name something to change, such as the severity.');
      }
      if (triage.folder) {
        triage.folder = resolve(triage.folder);
        requireFolder(triage.folder);
      }
      return [{ type: 'triaged', triage }];
    }
    case 'note':
      return [{ type: 'note', text: written(action.text, 'the note') }];
    case 'attach': {
      const attached = history.requireRun(action.runId);
      return [{ type: 'attached', runId: attached.id, title: attached.title }];
    }
    case 'set-loop':
      return setLoop(context, action);
    case 'no-loop':
      return [
        {
          type: 'no-loop',
          tried: written(action.tried, 'what was tried'),
          needed: written(action.needed, 'what is needed'),
        },
      ];
    case 'accept':
      return accept(context);
    case 'run':
      return run(context, action);
    case 'flake':
      return flake(context, action);
    case 'minimise':
      return minimise(context, action);
    case 'bisect':
      return bisect(context, action);
    case 'hypothesis':
      return [{ type: 'hypothesis', ...action.hypothesis }];
    case 'rank':
      return [
        { type: 'ranked', hypothesis: requireHypothesis(investigation, action.hypothesis).number, rank: action.rank },
      ];
    case 'probe':
      return probe(context, action);
    case 'judge':
      return judge(context, action);
    case 'fix':
      return fix(context, { ...action, description: written(action.description, 'what the fix changes') });
    case 'rethink':
      return [{ type: 'rethought', answer: written(action.answer, 'your answer') }];
    case 'cause':
      return [{ type: 'cause', ...action.cause }];
    case 'guard':
      return guard(context, action);
    case 'no-guard':
      return [{ type: 'no-guard', reason: written(action.reason, 'why there is no place for a test') }];
    case 'close':
      return close(context, action);
    case 'merge-insight':
      return mergeInsight(context, action);
    case 'pass':
      return [{ type: 'passed-over', phase: action.phase, reason: written(action.reason, 'the reason') }];
    case 'traceback':
      return [{ type: 'traceback', traceback: parseTraceback(action.text) }];
    case 'ledger': {
      const row = ledgerRowSchema.parse({ ...action.row, name: written(action.row.name, "the value's name") });
      const value = history.redactor().field(row.name, row.value);
      return [{ type: 'ledger', ledger: written(action.ledger, "the ledger's name"), row: { ...row, value } }];
    }
    case 'shapes':
      return [{ type: 'shapes', text: written(action.text, 'the steps') }];
    case 'rollback': {
      const preview = await previewRollback(investigation.folder, action.to, history.redactor());
      return [{ type: 'rolled-back', to: preview.to, savedAs: await rollBack(preview, action.confirmed) }];
    }
    case 'restore': {
      const rollback = entriesOf(investigation, 'rolled-back').findLast(({ savedAs }) =>
        savedAs.endsWith(action.savedAs),
      );
      if (!rollback) {
        throw new FaultlineError('not-found', 'This investigation has no such rollback. Its timeline names them.');
      }
      await restore(investigation.folder, rollback.savedAs, rollback.to);
      return [{ type: 'restored', savedAs: rollback.savedAs }];
    }
  }
}
