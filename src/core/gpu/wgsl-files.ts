// Listed one by one, because a glob import would work only in a build.
import common from '../../../kernels/common.wgsl?raw';
import reduce from '../../../kernels/reduce.wgsl?raw';
import weightsAccess from '../../../kernels/weights/access.wgsl?raw';
import weightsF32 from '../../../kernels/weights/f32.wgsl?raw';
import weightsF16 from '../../../kernels/weights/f16.wgsl?raw';
import weightsBf16 from '../../../kernels/weights/bf16.wgsl?raw';
import weightsQ8_0 from '../../../kernels/weights/q8_0.wgsl?raw';
import weightsQ4_0 from '../../../kernels/weights/q4_0.wgsl?raw';
import weightsQ5_0 from '../../../kernels/weights/q5_0.wgsl?raw';
import weightsQ4_k from '../../../kernels/weights/q4_k.wgsl?raw';
import weightsQ5_k from '../../../kernels/weights/q5_k.wgsl?raw';
import weightsQ6_k from '../../../kernels/weights/q6_k.wgsl?raw';
import weightsMxfp4 from '../../../kernels/weights/mxfp4.wgsl?raw';
import embedBindings from '../../../kernels/embed/bindings.wgsl?raw';
import embedThread from '../../../kernels/embed/thread.wgsl?raw';
import normBindings from '../../../kernels/norm/bindings.wgsl?raw';
import normThread from '../../../kernels/norm/thread.wgsl?raw';
import normWorkgroup from '../../../kernels/norm/workgroup.wgsl?raw';
import matmulBindings from '../../../kernels/matmul/bindings.wgsl?raw';
import matmulThread from '../../../kernels/matmul/thread.wgsl?raw';
import matmulBlocked from '../../../kernels/matmul/blocked.wgsl?raw';
import matmulTiled from '../../../kernels/matmul/tiled.wgsl?raw';
import matvecThread from '../../../kernels/matvec/thread.wgsl?raw';
import matvecBlocked from '../../../kernels/matvec/blocked.wgsl?raw';
import matvecWorkgroup from '../../../kernels/matvec/workgroup.wgsl?raw';
import ropeBindings from '../../../kernels/rope/bindings.wgsl?raw';
import ropeThread from '../../../kernels/rope/thread.wgsl?raw';
import kvStoreBindings from '../../../kernels/kv_store/bindings.wgsl?raw';
import kvStoreThread from '../../../kernels/kv_store/thread.wgsl?raw';
import attentionBindings from '../../../kernels/attention/bindings.wgsl?raw';
import attentionThread from '../../../kernels/attention/thread.wgsl?raw';
import attentionWorkgroup from '../../../kernels/attention/workgroup.wgsl?raw';
import activationBindings from '../../../kernels/activation/bindings.wgsl?raw';
import activationThread from '../../../kernels/activation/thread.wgsl?raw';
import residualBindings from '../../../kernels/residual/bindings.wgsl?raw';
import residualThread from '../../../kernels/residual/thread.wgsl?raw';
import softcapBindings from '../../../kernels/softcap/bindings.wgsl?raw';
import softcapThread from '../../../kernels/softcap/thread.wgsl?raw';
import scaleBindings from '../../../kernels/scale/bindings.wgsl?raw';
import scaleThread from '../../../kernels/scale/thread.wgsl?raw';
import selectBindings from '../../../kernels/select/bindings.wgsl?raw';
import selectThread from '../../../kernels/select/thread.wgsl?raw';
import routerBindings from '../../../kernels/router/bindings.wgsl?raw';
import routerThread from '../../../kernels/router/thread.wgsl?raw';
import expertsBindings from '../../../kernels/experts/bindings.wgsl?raw';
import expertsThread from '../../../kernels/experts/thread.wgsl?raw';
import convolutionBindings from '../../../kernels/convolution/bindings.wgsl?raw';
import convolutionThread from '../../../kernels/convolution/thread.wgsl?raw';
import deltaRuleBindings from '../../../kernels/delta_rule/bindings.wgsl?raw';
import deltaRuleThread from '../../../kernels/delta_rule/thread.wgsl?raw';
import sampleBindings from '../../../kernels/sample/bindings.wgsl?raw';
import sampleThread from '../../../kernels/sample/thread.wgsl?raw';
import sampleWorkgroup from '../../../kernels/sample/workgroup.wgsl?raw';

/** The text of each file in kernels/, by its path there without the extension. */
export const WGSL_FILES: Record<string, string> = {
  common,
  reduce,
  'weights/access': weightsAccess,
  'weights/f32': weightsF32,
  'weights/f16': weightsF16,
  'weights/bf16': weightsBf16,
  'weights/q8_0': weightsQ8_0,
  'weights/q4_0': weightsQ4_0,
  'weights/q5_0': weightsQ5_0,
  'weights/q4_k': weightsQ4_k,
  'weights/q5_k': weightsQ5_k,
  'weights/q6_k': weightsQ6_k,
  'weights/mxfp4': weightsMxfp4,
  'embed/bindings': embedBindings,
  'embed/thread': embedThread,
  'norm/bindings': normBindings,
  'norm/thread': normThread,
  'norm/workgroup': normWorkgroup,
  'matmul/bindings': matmulBindings,
  'matmul/thread': matmulThread,
  'matmul/blocked': matmulBlocked,
  'matmul/tiled': matmulTiled,
  'matvec/thread': matvecThread,
  'matvec/blocked': matvecBlocked,
  'matvec/workgroup': matvecWorkgroup,
  'rope/bindings': ropeBindings,
  'rope/thread': ropeThread,
  'kv_store/bindings': kvStoreBindings,
  'kv_store/thread': kvStoreThread,
  'attention/bindings': attentionBindings,
  'attention/thread': attentionThread,
  'attention/workgroup': attentionWorkgroup,
  'activation/bindings': activationBindings,
  'activation/thread': activationThread,
  'residual/bindings': residualBindings,
  'residual/thread': residualThread,
  'softcap/bindings': softcapBindings,
  'softcap/thread': softcapThread,
  'scale/bindings': scaleBindings,
  'scale/thread': scaleThread,
  'select/bindings': selectBindings,
  'select/thread': selectThread,
  'router/bindings': routerBindings,
  'router/thread': routerThread,
  'experts/bindings': expertsBindings,
  'experts/thread': expertsThread,
  'convolution/bindings': convolutionBindings,
  'convolution/thread': convolutionThread,
  'delta_rule/bindings': deltaRuleBindings,
  'delta_rule/thread': deltaRuleThread,
  'sample/bindings': sampleBindings,
  'sample/thread': sampleThread,
  'sample/workgroup': sampleWorkgroup,
};
