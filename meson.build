project(
  'pqdcore', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=c11'],
)

# Each is src/pqdcore/_kernels/NAME.pyx, built once for every CPU level.
kernels = [
  'ambiguity', 'cycles', 'dense', 'fista', 'flicker', 'flickermeter', 'harmonics', 'intervals',
  'likeness', 'meter', 'pulses', 'spectrum', 'transients', 'wavelet', 'wavelet32', 'waveshape',
]
# These have no use for wide registers, so one build serves every level.
scalar_kernels = [
  'angles', 'cells', 'exposure', 'frames', 'mains', 'onset', 'plateaus', 'rapid', 'rms',
  'rows', 'slow_flicker', 'states', 'windows',
]

py = import('python').find_installation(pure: false)
cython = meson.get_compiler('cython').cmd_array()
cc = meson.get_compiler('c')
libm = cc.find_library('m', required: false)
msvc = cc.get_id() == 'msvc'

# A level may use only the instructions that cpu.h checks for. clang-cl's /arch: allows more, so it gets -m.
levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  avx512 = avx2 + ['-mavx512f', '-mavx512cd', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  levels += {
    'avx2': msvc ? ['/arch:AVX2'] : avx2,
    'avx512': msvc ? ['/arch:AVX512'] : avx512,
  }
endif

# Fused multiply-add, but no fast-math: the kernels rely on NaN and on the order of their sums.
math_args = {
  'msvc': ['/fp:contract'],
  'clang-cl': ['/clang:-ffp-contract=fast', '/clang:-fno-math-errno'],
}
math_args = cc.get_supported_arguments(math_args.get(cc.get_id(), ['-ffp-contract=fast', '-fno-math-errno']))
if host_machine.system() == 'windows'
  math_args += '-D_USE_MATH_DEFINES'  # for M_PI; Cython defines it only after Python.h has read math.h
endif
checked = get_option('boundscheck') ? 'True' : 'False'
cython_args = [
  '-3', '--fast-fail', '--depfile',
  '--shared=pqdcore._kernels.views',
  '-I', meson.project_source_root() / 'src',
  '-X', f'boundscheck=@checked@,initializedcheck=@checked@,wraparound=False,cdivision=True',
]

# Cython's memoryview code is built once. A copy in each module would double the build time.
py.extension_module(
  'views',
  custom_target(
    output: 'views.c',
    command: [cython, '--generate-shared=@OUTPUT@'],
  ),
  limited_api: '3.11',
  subdir: 'pqdcore/_kernels',
  install: true,
)

builds = {}
foreach kernel : ['cpu'] + scalar_kernels
  builds += {kernel: {kernel: []}}
endforeach
foreach kernel : kernels
  by_level = {}
  foreach level, flags : levels
    # Python looks for the function that is named after the file.
    by_level += {f'@kernel@_@level@': flags + [f'-DPyInit_@kernel@=PyInit_@kernel@_@level@']}
  endforeach
  builds += {kernel: by_level}
endforeach

# Cython takes as long as the C compiler, so all the builds of a kernel share one translation.
foreach kernel, modules : builds
  translated = custom_target(
    input: 'src/pqdcore/_kernels' / kernel + '.pyx',
    output: kernel + '.c',
    depfile: kernel + '.c.dep',
    command: [cython, cython_args, '--module-name', 'pqdcore._kernels.' + kernel, '@INPUT@', '-o', '@OUTPUT@'],
  )
  foreach name, flags : modules
    py.extension_module(
      name,
      translated,
      c_args: math_args + flags,
      include_directories: 'src/pqdcore/_kernels',
      dependencies: libm,
      limited_api: '3.11',
      subdir: 'pqdcore/_kernels',
      install: true,
    )
  endforeach
endforeach

# install_subdir takes no patterns, so list what a used checkout holds that a wheel should not.
not_shipped = run_command(
  py, '-c', '''
import pathlib, sys
root = pathlib.Path(sys.argv[1])
for path in root.rglob("*"):
    if path.suffix in (".h", ".pxd", ".pxi", ".pyc", ".pyd", ".pyx", ".so"):
        print(path.relative_to(root).as_posix())
''', meson.project_source_root() / 'src/pqdcore',
  check: true,
).stdout().splitlines()
install_subdir('src/pqdcore', install_dir: py.get_install_dir(), exclude_files: not_shipped)
