sources = []
subdir('base')
subdir('shared')
subdir('model')
subdir('record')
subdir('layer')
subdir('wire')
subdir('fs')
subdir('host')
subdir('probe')
subdir('agent')
subdir('split')
subdir('job')
subdir('load')
subdir('replay')
subdir('sweep')
subdir('mpi')
subdir('analyze')
subdir('output')
subdir('collect')
subdir('review')
subdir('cli')

page = files('output/page/charts.js', 'output/page/clock.js', 'output/page/front.js',
             'output/page/incidents.js', 'output/page/page.css', 'output/page/page.js',
             'output/page/parts.js', 'output/page/several.js', 'output/page/timeline.js',
             'output/page/waterfall.js')
charts = get_option('charts').require(import('fs').is_file(get_option('chartjs')),
                                      error_message: 'install libjs-chart.js, or set -Dchartjs')
page_paths = configure_file(output: 'page_paths.h', configuration: {
  'PAGE_FOLDER': '"@0@"'.format(meson.current_source_dir() / 'output/page'),
  'CHART_LIBRARY': charts.allowed() ? '"@0@"'.format(get_option('chartjs')) : false})
# The assembler reads the page's files, so only this empty header makes a change to them count.
sources += [files('output/html.c'), custom_target('page_stamp.h', input: page, output: 'page_stamp.h',
                                                  command: ['touch', '@OUTPUT@'])]

ncurses = dependency('ncursesw', required: get_option('screen'), include_type: 'system')
microhttpd = dependency('libmicrohttpd', required: get_option('metrics'))
sources += files(ncurses.found() ? 'output/screen.c' : 'output/screen_absent.c',
                 microhttpd.found() ? 'output/metrics.c' : 'output/metrics_absent.c')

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
# Nothing replaces the library's functions at run time, so they may be inlined in their own files.
# Splits and histograms are added up for each call, which GCC vectorises only if asked.
speed = compiler.get_supported_arguments('-fno-semantic-interposition', '-ftree-vectorize')
core = declare_dependency(
  link_with: static_library('fsprism', sources, skeletons, c_args: speed,
                            include_directories: includes, dependencies: libraries),
  include_directories: includes,
  dependencies: libraries)

main_source = files('cli/main.c')
