// Diagnoses a server, or one saved answer of one, from what it says alone.
import { FaultlineError } from '../../errors.ts';
import { hasErrors, type Finding } from '../../formats/finding.ts';
import { HEAD } from '../../model/graph/head.ts';
import type { Model } from '../../model/model.ts';
import { inWholeLayers, moduleRunnerOf } from '../../model/modules/module-graph.ts';
import { referenceOf } from '../../reference/reference.ts';
import type { Task } from '../../task.ts';
import { differentModel } from '../against-model/same-model.ts';
import { tensorCausesFor } from '../causes/catalogue.ts';
import type { ComparedFiles } from '../evidence.ts';
import type { NoiseModel } from '../judging/noise.ts';
import type { Examination } from '../observations.ts';
import type { Cause, DiagnosisRequest } from '../result.ts';
import { Interview } from './interview.ts';
import { judgeAnswers, type Judged } from './judge-answers.ts';
import { judgeChoices } from './judge-choices.ts';
import { judgeLogits } from './judge-logits.ts';
import { hasAnotherVocabulary, judgePrompts } from './judge-prompts.ts';
import { Meter, type Measured } from './meter.ts';
import { weigh, type Stated } from './noise-levels.ts';
import { isScored, type Passage } from './passage.ts';
import { askLongQuestion, askShortQuestions, type Plan } from './plan.ts';
import { concludeServer } from './report/conclude-server.ts';
import { readTestimony } from './saved.ts';
import { freshPrompts } from './search/fresh-prompt.ts';
import { SERVER_TRAITS, type Server, type ServerFacts } from './server.ts';
import type { SavedAnswer } from './wire/saved-answer.ts';

export interface ServerEvidence {
  witness: { server: Server } | { saved: SavedAnswer };
  reference: Model;
  request: Stated & Pick<DiagnosisRequest, 'prompt' | 'chat' | 'seed' | 'greedy' | 'promptTokens'>;
  /** The served files, where they are at hand, and what their checks found. */
  files: ComparedFiles | null;
  findings: Finding[];
  /** Whether the user named those files, so that their damage counts even where the answers do not show it. */
  areFilesNamed: boolean;
  /** The repetition penalty in the reference's generation_config.json. */
  sourcePenalty?: number;
  /** Diagnoses the served files themselves, with every boundary in view. */
  causesInFiles?(): Promise<Cause[]>;
}

interface ServerExamination {
  result: Examination['result'];
  /** As the candidate's side gives them. */
  precision: NonNullable<Stated['precision']>;
  weights: string | null;
}

/** By the reference's logits, a choice is wrong only this many times their typical noise behind the best. */
const SLACK_IN_NOISES = 6;
/** Log-probabilities that are this far off have nothing of the reference's left. */
const UNRELATED_NATS = 2;

export async function examineServer(evidence: ServerEvidence, task: Task = {}): Promise<ServerExamination> {
  const { witness, request, findings } = evidence;
  const reference = withWholeModules(evidence.reference);
  const files = evidence.files && { ...evidence.files, model: withWholeModules(evidence.files.model) };
  if (!reference.spec.stages.some(({ name }) => name === HEAD)) {
    throw new FaultlineError(
      'usage',
      `${reference.name} writes no text, so a server's answers cannot be held against it.`,
    );
  }
  const tokenizer = await reference.tokenizer();
  const facts: ServerFacts = 'server' in witness ? witness.server.facts : { kind: witness.saved.kind };
  const weighing = weigh(reference, files, facts, request);
  const meter = new Meter(referenceOf(weighing.model), { tokenizer, size: reference.spec.vocabSize }, task);
  const own = request.prompt === undefined ? null : { text: request.prompt, isChat: request.chat ?? false };

  const interview = 'server' in witness ? new Interview(witness.server, meter, request) : null;
  const plan = interview && { interview, reference, tokenizer, own, longTokens: request.promptTokens, task };
  if (plan) await askShortQuestions(plan);
  const testimony =
    'saved' in witness ? await readTestimony(witness.saved, own, meter) : (interview as Interview).testimony;
  const levels = weighing.levels(testimony.passages);
  const { measured, judged } = await measureAll(meter, [...testimony.passages], levels.expected, plan);

  const prompts = judgePrompts(testimony.tokenized, tokenizer);
  if (judged && judged.overall.error > UNRELATED_NATS && hasAnotherVocabulary(prompts)) {
    throw differentModel(
      reference,
      'it has other token IDs, and on the same IDs it predicts other things',
      'The server',
    );
  }

  const isGreedy = 'server' in witness || (request.greedy ?? false) || (witness.saved.isGreedy ?? false);
  const isTextAlone = !measured.some(({ passage }) => isScored(passage));
  // Text does not show how coarsely the server rounds, and a penalty would explain many a near tie.
  const noisiest = judged && isTextAlone ? await judgeAnswers(meter, judged.measured, levels.coarsest) : judged;
  const slack = noisiest && (noisiest.passes || isTextAlone) ? SLACK_IN_NOISES * noisiest.overall.noise : null;
  const choiceSetting = {
    reference,
    tokenizer,
    traits: SERVER_TRAITS[facts.kind],
    sourcePenalty: evidence.sourcePenalty,
    slack,
  };
  const choices = judgeChoices(isGreedy ? measured : [], choiceSetting);
  // Text that a penalty explains says nothing against the model.
  const isPenalized =
    isTextAlone && choices.causes[0]?.cause.id === 'repetition-penalty' && choices.check !== 'defaults';
  const logits =
    judged && !isPenalized
      ? await judgeLogits({
          meter,
          judged,
          levels,
          weighing,
          causes: tensorCausesFor(reference.spec),
          faultyFiles: hasErrors(findings) ? files : null,
          fresh: interview && freshPrompts(interview, meter),
          isGreedy,
        })
      : null;

  const result = await concludeServer({
    evidence: { ...evidence, reference },
    facts,
    tokenizer,
    weighing,
    testimony,
    prompts,
    logits,
    choices,
    isGreedy,
    causesInFiles: logits?.filesExplainIt ? ((await evidence.causesInFiles?.()) ?? []) : [],
    tokensSpent: interview?.tokensSpent ?? null,
  });
  return { result, precision: levels.expected.precision, weights: weighing.label };
}

/** The server reads the long prompt while the reference runs the others. Its answer is needed only where those agree. */
async function measureAll(
  meter: Meter,
  passages: Passage[],
  level: NoiseModel,
  plan: Plan | null,
): Promise<{ measured: Measured[]; judged: Judged | null }> {
  async function judge(measured: Measured[]): ReturnType<typeof measureAll> {
    // At the server's defaults, log-probabilities may hold a penalty.
    const ofModel = measured.filter(({ passage }) => passage.check !== 'defaults');
    return { measured, judged: ofModel.length > 0 ? await judgeAnswers(meter, ofModel, level) : null };
  }
  const [long, short] = await Promise.all([plan && askLongQuestion(plan), meter.measure(passages).then(judge)]);
  if (long && short.judged?.passes) return judge([...short.measured, ...(await meter.measure([long]))]);
  if (long) plan?.interview.skip('long', 'shorter prompts already differ');
  return short;
}

/** No step inside a module of Transformers is compared, so none needs a call of its own. */
function withWholeModules(model: Model): Model {
  return moduleRunnerOf(model.spec) ? { ...model, spec: inWholeLayers(model.spec) } : model;
}
