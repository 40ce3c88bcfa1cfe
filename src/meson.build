sources = files(
  'base/error.c', 'base/file.c', 'base/map.c', 'base/own_file.c', 'base/path.c', 'base/text.c',
  'base/units.c', 'base/util.c',
  'model/address.c', 'model/axis.c', 'model/cause.c', 'model/detail.c', 'model/disguise.c',
  'model/group.c', 'model/histogram.c', 'model/inbox.c', 'model/op.c', 'model/profile.c',
  'model/run.c', 'model/setting.c', 'model/study.c',
  'record/decode.c', 'record/encode.c', 'record/event_packer.c', 'record/event_unpacker.c',
  'record/reader.c', 'record/writer.c',
  'layer/attributes.c', 'layer/compat.c', 'layer/dispatch.c', 'layer/folders.c', 'layer/guard.c',
  'layer/identity.c', 'layer/io.c', 'layer/layer.c', 'layer/locks.c', 'layer/names.c',
  'layer/nodes.c', 'layer/open.c', 'layer/past.c', 'layer/pool.c', 'layer/special.c',
  'layer/table.c', 'layer/xattrs.c',
  'wire/ceph.c', 'wire/connection.c', 'wire/decoder.c', 'wire/flow.c', 'wire/gluster.c',
  'wire/moosefs.c', 'wire/nfs.c',
  'probe/arguments.c', 'probe/cgroups.c', 'probe/daemon.c', 'probe/details.c', 'probe/echo.c',
  'probe/loader.c', 'probe/mounts.c', 'probe/probes.c', 'probe/quick.c', 'probe/routes.c',
  'probe/sockets.c', 'probe/syscall_forms.c', 'probe/target.c', 'probe/translate.c',
  'split/call.c', 'split/charge.c', 'split/daemon.c', 'split/history.c', 'split/kernel.c',
  'split/ledger.c', 'split/legs.c', 'split/network.c', 'split/splitter.c', 'split/story.c',
  'job/fio_jobs.c', 'job/fio_numbers.c', 'job/fio_options.c', 'job/fio_syntax.c', 'job/job.c',
  'job/named.c', 'job/smallfile.c', 'job/source.c', 'job/space.c', 'job/workload.c',
  'load/aio.c', 'load/block_files.c', 'load/blocks.c', 'load/content.c', 'load/files.c',
  'load/inventory.c', 'load/load.c', 'load/pattern.c', 'load/runner.c', 'load/small_files.c',
  'load/small_names.c', 'load/small_ops.c', 'load/sync_engines.c', 'load/tree.c', 'load/uring.c',
  'replay/effects.c', 'replay/order.c', 'replay/perform.c', 'replay/player.c', 'replay/queue.c',
  'replay/relics.c', 'replay/replay.c', 'replay/script.c', 'replay/tree.c', 'replay/turns.c',
  'limit/groups.c', 'limit/journal.c', 'limit/links.c', 'limit/targets.c',
  'team/team.c',
  'report/cells.c', 'report/choice.c', 'report/comparison.c', 'report/condition.c', 'report/csv.c',
  'report/figures.c', 'report/findings.c', 'report/fio_json.c', 'report/grid.c', 'report/json.c',
  'report/knees.c', 'report/live.c', 'report/perfetto.c', 'report/projection.c',
  'report/prometheus.c', 'report/replayed.c', 'report/report.c', 'report/samples.c',
  'report/smallfile_json.c', 'report/study_json.c', 'report/study_text.c', 'report/summary.c',
  'report/text.c', 'report/waterfall.c', 'report/what_if.c',
  'report/finders/bottlenecks.c', 'report/finders/caches.c', 'report/finders/load.c',
  'report/finders/stragglers.c', 'report/finders/trust.c',
  'cli/attach.c', 'cli/bench.c', 'cli/child.c', 'cli/collector.c', 'cli/compare.c', 'cli/doctor.c',
  'cli/mount.c', 'cli/mount_options.c', 'cli/option_forms.c', 'cli/options.c', 'cli/output.c',
  'cli/piece.c', 'cli/plan.c', 'cli/points.c', 'cli/progress.c', 'cli/rank.c', 'cli/replay.c',
  'cli/report.c', 'cli/run.c', 'cli/session.c', 'cli/share.c', 'cli/signals.c', 'cli/state.c',
  'cli/sweep.c', 'cli/together.c', 'cli/top.c', 'cli/trace.c', 'cli/trial.c', 'cli/watch.c',
  'cli/workplace.c',
)

page = files('report/page/charts.js', 'report/page/page.css', 'report/page/page.js',
             'report/page/parts.js')
charts = get_option('charts').require(import('fs').is_file(get_option('chartjs')),
                                      error_message: 'install libjs-chart.js, or set -Dchartjs')
page_paths = configure_file(output: 'page_paths.h', configuration: {
  'PAGE_FOLDER': '"@0@"'.format(meson.current_source_dir() / 'report/page'),
  'CHART_LIBRARY': charts.allowed() ? '"@0@"'.format(get_option('chartjs')) : false})
# The assembler reads the page's files, so only this empty header makes a change to them count.
sources += [files('report/html.c'), custom_target('page_stamp.h', input: page, output: 'page_stamp.h',
                                                  command: ['touch', '@OUTPUT@'])]

ncurses = dependency('ncursesw', required: get_option('screen'), include_type: 'system')
microhttpd = dependency('libmicrohttpd', required: get_option('metrics'))
sources += files(ncurses.found() ? 'cli/screen.c' : 'cli/screen_absent.c',
                 microhttpd.found() ? 'cli/metrics.c' : 'cli/metrics_absent.c')

libraries = [
  libbpf,
  ncurses,
  microhttpd,
  dependency('fuse3', version: '>= 3.14', include_type: 'system'),
  dependency('liburing', version: '>= 2.3'),
  compiler.find_library('aio'),
  dependency('yaml-0.1'),
  dependency('jansson'),
  dependency('libzstd'),
  dependency('mount', include_type: 'system'),
  dependency('smartcols', include_type: 'system'),
  dependency('threads'),
  dependency('dl'),
  compiler.find_library('m'),
]
compiler.has_header('uthash.h', required: true)
compiler.has_header('sys/sdt.h', required: true)

includes = [include_directories('.'), bpf_includes]
core = declare_dependency(
  link_with: static_library('fsprism', sources, probes_skeleton,
                            include_directories: includes, dependencies: libraries),
  include_directories: includes,
  dependencies: libraries)

main_source = files('cli/main.c')
