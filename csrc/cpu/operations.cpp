// The driver: it plans the tasks, allocates the scratch memory and runs the kernels in order.
#include "gatlab/cpu/operations.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "gatlab/cpu/steps.h"
#include "pages.h"
#include "parallel.h"
#include "plan.h"

namespace gatlab::cpu {
namespace {

template <typename VariantOrStep>
const Kernels& kernels_for(InstructionSet instruction_set, VariantOrStep which) {
  if (instruction_set == InstructionSet::kPortable) return portable::kernels_for(which);
#ifdef GATLAB_HAS_AVX2
  return avx2::kernels_for(which);
#else
  throw std::invalid_argument("cpu attention: this build has the portable kernels only");
#endif
}

Index round_up(Index size, Index multiple) { return (size + multiple - 1) / multiple * multiple; }

Job describe(const Kernels& kernels, const GraphView& graph, const AttentionOptions& options,
             const AttentionInputs& inputs, const SavedState& saved, const Dropout& dropout,
             const EdgeProjection& edge_projection) {
  const int heads = options.num_heads;
  if (heads < 1 || inputs.node_dim < 1 || inputs.node_dim % heads || inputs.edge_dim % heads) {
    throw std::invalid_argument(
        "cpu attention: expected num_heads to divide node_dim and edge_dim");
  }
  static_assert(EdgeProjection::kMinHeadWidth == kLanes);
  if (edge_projection.weight != nullptr &&
      (inputs.edge == nullptr || inputs.dtype != DataType::kFloat32 || edge_projection.width < 1 ||
       edge_projection.width > EdgeProjection::kMaxFeatures || inputs.edge_dim / heads < kLanes)) {
    throw std::invalid_argument(
        "cpu attention: a projection needs 1 to kMaxFeatures fp32 edge features, and heads of "
        "width kMinHeadWidth or more");
  }
  Job job{};
  job.needs = kernels.needs(inputs, heads);
  if (job.needs.error != nullptr) throw std::invalid_argument(job.needs.error);
  job.graph = graph;
  job.options = options;
  job.inputs = inputs;
  job.saved = saved;
  job.dropout = dropout;
  const Index row_size = heads * round_up(inputs.node_dim / heads, kLanes);
  job.state_size = (kernels.value_is_key ? 1 : 2) * row_size + 2 * round_up(heads, kLanes);
  for (const int width : job.needs.weight_widths)
    job.weight_size += heads * round_up(width, kLanes);
  if (edge_projection.weight != nullptr) {
    job.edge_projection = edge_projection;
    job.weight_size += edge_projection.width * heads * round_up(inputs.edge_dim / heads, kLanes);
  }
  return job;
}

Index bytes_of(DataType dtype) { return dtype == DataType::kFloat32 ? 4 : 2; }

// The threads of one call, each with scratch memory of its own.
class Team {
 public:
  Team(const Resources& resources, const Kernels& kernels, const Job& job)
      : job_(job),
        threads_(std::max(resources.num_threads, 1)),
        sums_size_(round_up(job.weight_size, 32)),  // whole cache lines
        stride_(kGap + sums_size_ + round_up(kernels.scratch_size(job), 32)),
        scratch_(resources.allocate(threads_ * stride_) + kGap + sums_size_) {}

  template <typename Body>
  void run(Index count, Body body) const {
    parallel_for(count, threads_,
                 [&](Index i, int worker) { body(i, scratch_ + worker * stride_); });
  }

  template <typename Item>
  void run(const std::vector<Item>& items, void (*kernel)(const Job&, const Item&, float*)) const {
    run(items.size(), [&](Index i, float* scratch) { kernel(job_, items[i], scratch); });
  }

  // Where the thread with this scratch memory adds up a task's part of the weights' gradient.
  float* sums_of(float* scratch) const { return scratch - sums_size_; }

 private:
  // A core also fetches the memory next to what it uses, and so takes it away from another core.
  static constexpr Index kGap = 1024;

  const Job& job_;
  int threads_;
  Index sums_size_, stride_;
  float* scratch_;
};

// Adds rows up into the first of them: in order, and in double, since there can be very many.
void add_rows(float* rows, Index count, Index size) {
  std::vector<double> total(size);
  for (Index row = 0; row < count; ++row) {
    for (Index i = 0; i < size; ++i) total[i] += rows[row * size + i];
  }
  for (Index i = 0; i < size; ++i) rows[i] = static_cast<float>(total[i]);
}

void run_forward(const Kernels& kernels, const Resources& resources, Job& job) {
  const GraphView& graph = job.graph;
  const Plan plan = make_plan(graph.offsets, graph.index_type, graph.num_dst_nodes);
  if (plan.num_chunks > 0) job.chunks = resources.allocate(plan.num_chunks * job.state_size);
  const Team team(resources, kernels, job);

  if (kernels.prepare_nodes != nullptr) {
    job.source_terms = resources.allocate(graph.num_src_nodes * job.options.num_heads + kLanes);
    job.destination_terms =
        resources.allocate(graph.num_dst_nodes * job.options.num_heads + kLanes);
    constexpr Index kNodes = kTaskEdges / 4;
    const Index nodes = std::max(graph.num_src_nodes, graph.num_dst_nodes);
    team.run(round_up(nodes, kNodes) / kNodes, [&](Index i, float* scratch) {
      kernels.prepare_nodes(job, i * kNodes, std::min((i + 1) * kNodes, nodes), scratch);
    });
  }
  team.run(plan.tasks, kernels.forward);
  team.run(plan.hubs, kernels.merge_forward);
  if (job.attention != nullptr) team.run(plan.tasks, kernels.write_attention);
}

}  // namespace

bool is_compiled([[maybe_unused]] InstructionSet instruction_set) {
#ifdef GATLAB_HAS_AVX2
  return true;
#else
  return instruction_set == InstructionSet::kPortable;
#endif
}

void attention_forward(Variant variant, const Resources& resources, const GraphView& graph,
                       const AttentionOptions& options, const AttentionInputs& inputs, void* output,
                       float* attention, const SavedState& saved, const Dropout& dropout,
                       const EdgeProjection& edge_projection) {
  const Kernels& kernels = kernels_for(resources.instruction_set, variant);
  Job job = describe(kernels, graph, options, inputs, saved, dropout, edge_projection);
  job.output = output;
  job.attention = attention;
  const Index output_width = inputs.node_dim / (options.concat_heads ? 1 : options.num_heads);
  prefer_huge_pages(output, graph.num_dst_nodes * output_width * bytes_of(inputs.dtype));
  prefer_huge_pages(saved.scores, graph.num_edges * options.num_heads * sizeof(float));
  run_forward(kernels, resources, job);
}

void attention_backward(Variant variant, const Resources& resources, const GraphView& graph,
                        const TransposedView& transposed, const AttentionOptions& options,
                        const AttentionInputs& inputs, const SavedState& saved,
                        const AttentionGradients& gradients, const Dropout& dropout,
                        const EdgeProjection& edge_projection) {
  const Kernels& kernels = kernels_for(resources.instruction_set, variant);
  const Plan by_dst = make_plan(graph.offsets, graph.index_type, graph.num_dst_nodes);
  const Plan by_src = make_plan(transposed.offsets, graph.index_type, graph.num_src_nodes);
  const Index heads = options.num_heads;
  Job job = describe(kernels, graph, options, inputs, saved, dropout, edge_projection);
  job.transposed = transposed;
  job.gradients = gradients;
  job.edge_terms = resources.allocate(graph.num_edges * 2 * heads + kLanes);
  prefer_huge_pages(job.edge_terms, graph.num_edges * 2 * heads * sizeof(float));
  const Index bytes = graph.num_src_nodes * inputs.node_dim * bytes_of(gradients.feature_dtype);
  prefer_huge_pages(gradients.src, bytes);
  prefer_huge_pages(gradients.value, bytes);
  const Index item = bytes_of(gradients.feature_dtype);
  prefer_huge_pages(gradients.dst, graph.num_dst_nodes * inputs.node_dim * item);
  prefer_huge_pages(gradients.edge, graph.num_edges * inputs.edge_dim * item);
  if (const Index chunks = std::max(by_dst.num_chunks, by_src.num_chunks)) {
    job.chunks = resources.allocate(chunks * job.state_size);
    job.chunk_deltas = resources.allocate(chunks * heads);
  }
  if (gradients.dst == nullptr) {
    job.query_gradient = gradients.feature_dtype == DataType::kFloat32
                             ? static_cast<float*>(gradients.src)
                             : resources.allocate(graph.num_dst_nodes * inputs.node_dim);
  }
  // Every task leaves a partial sum of the weights' gradient. A score may have no weights.
  const Index num_tasks = by_dst.tasks.size() + by_src.tasks.size();
  float* const partial_sums = resources.allocate((num_tasks + 1) * job.weight_size + 1);
  const Team team(resources, kernels, job);
  const auto pass = [&](const Plan& plan, Kernels::Backward kernel, float* first_sum) {
    team.run(plan.tasks.size(), [&](Index i, float* scratch) {
      kernel(job, plan.tasks[i], scratch, team.sums_of(scratch));
      std::copy_n(team.sums_of(scratch), job.weight_size, first_sum + i * job.weight_size);
    });
  };

  // The softmax's gradient needs a sum over all of a node's edges, so a hub's is taken first.
  if (!by_dst.hubs.empty()) team.run(by_dst.tasks, kernels.begin_hub_backward);
  for (const Hub& hub : by_dst.hubs) {
    add_rows(job.chunk_deltas + hub.first_chunk * heads, hub.end_chunk - hub.first_chunk, heads);
  }
  pass(by_dst, kernels.destination_backward, partial_sums);
  team.run(by_dst.hubs, kernels.merge_destination);

  pass(by_src, kernels.source_backward, partial_sums + by_dst.tasks.size() * job.weight_size);
  team.run(by_src.hubs, kernels.merge_source);

  add_rows(partial_sums, num_tasks, job.weight_size);
  team.run(
      1, [&](Index, float* scratch) { kernels.store_weight_gradient(job, partial_sums, scratch); });
}

void contract(const Resources& resources, const GraphView& graph, DataType dtype, int heads,
              int width, const Factors& given, const Factors& results) {
  const Kernels& kernels = kernels_for(resources.instruction_set, Step::kContract);
  AttentionInputs inputs{given.key, given.query, given.gate};
  inputs.node_dim = inputs.edge_dim = heads * width;
  inputs.dtype = dtype;
  Job job = describe(kernels, graph, {heads}, inputs, {}, {}, {});
  job.edge_numbers = given.weight;
  job.edge_results = results.weight;
  job.gradients.dst = results.query;
  job.gradients.edge = results.gate;
  job.gradients.feature_dtype = dtype;
  prefer_huge_pages(results.weight, graph.num_edges * heads * sizeof(float));
  prefer_huge_pages(results.query, graph.num_dst_nodes * inputs.node_dim * bytes_of(dtype));
  prefer_huge_pages(results.gate, graph.num_edges * inputs.node_dim * bytes_of(dtype));
  run_forward(kernels, resources, job);
}

void edge_softmax(const Resources& resources, const GraphView& graph, int heads,
                  const float* logits, float* weights) {
  const Kernels& kernels = kernels_for(resources.instruction_set, Step::kSoftmax);
  AttentionInputs inputs;
  inputs.node_dim = heads;
  const SavedState saved{resources.allocate(graph.num_edges * heads),
                         resources.allocate(graph.num_dst_nodes * 2 * heads)};
  Job job = describe(kernels, graph, {heads}, inputs, saved, {}, {});
  job.edge_numbers = logits;
  job.attention = weights;
  prefer_huge_pages(saved.scores, graph.num_edges * heads * sizeof(float));
  prefer_huge_pages(weights, graph.num_edges * heads * sizeof(float));
  run_forward(kernels, resources, job);
}

}  // namespace gatlab::cpu
