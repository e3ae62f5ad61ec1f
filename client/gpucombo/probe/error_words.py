"""Words that programs' errors are made of, kept by hand. Add no word that is mainly a person's or a place's name."""

ALSO_NAMES = frozenset(
    """
    ada adam black cross good green long mark max maxwell may min page pascal ram ray rock roi sage sharp val will
    """.split()  # noqa: SIM905
)
"""Errors need these, but people are called so too. Written as a name is, or before a private word, they go."""

ERROR_WORDS = frozenset(
    """
    1torch a aarch64 abi able abort aborting about above abs absolute abstract accelerate accelerator accept acceptable
    accepting accepts access account accum accumulate accuracy across action actions activation activations actual
    actually adapters adaptive add adding additional addmm addr address addressable adds adv aer affect affected affine
    after again against agent ahead aimv2 aio algo algorithm algorithms alias aliases aliasing all allgather alloc
    allocate allocated allocates allocating allocation allocations allocator allow allowed allowing allows allreduce
    alltoall alone along alpha already also alternative alternatively although am amax ambiguous amd amd64 amdhip
    amdhip64 amin among amount ampere an anaconda3 analysis and annotation annotations anon anonymous another answer any
    anymore anything aot aoti api apis appear appears append apple application applications applies apply applying
    appropriate apt arch architecture architectures archive are area aren arg argmax argmin argnums args argument
    arguments arithmetic arm around arr arrays as asked asks assert assertion assertions asserts assign assignment
    associate associated assume assuming asynchronous asynchronously asyncio at atomics attach attached attempt
    attempted attempting attempts attention attr attribute attributes audio authentication auto autocast autograd
    automatically automodelforcausallm automodelforvision2seq automodelwithlmhead autotune autotuner autotuning
    available aval averaging avg avoid aware away awq axes axis b back backend backends backprop backtrace backward
    backwards bad baddbmm bag bar1 barrier base based batch batched batcher batching batchnorm bce bdist be
    beamsearchscorer because becomes been before begin beginning behavior behind being belong belongs below benchmark
    bertmodel best beta better between beyond bfc bfloat bfly bias big bin binaries binary bindings bit bits blackwell
    blank blas blob blobs block blocked blockidx blocking blocks bmm bn bnb body bool boolean bootstrap both bound
    boundary bounds box branch branches brand break bridge bring broadcast broadcastable broadcasting broken bucket buf
    buffer buffers bug build building builds built builtin builtins bus busy but bwd by bypass byte bytearray bytes c
    c10d cache cached caffe calculate calculated calculating call callable callback callbacks called calledprocess
    calling calloc calls came can cancel canceled cancelled candidate cannot capabilities capability capable capacity
    capacty capi capture capturing card cards careful case cases cast cat catastrophic catch caught causal causallm
    cause causes cc ccs cdi ce central certain certfile certificate cextension cfg cgroup ch chain chamfer change
    changed changes changing channel channels char character characters charset check checked checkpoint checkpoints
    checksum child childfailed choice cholesky choose chosen chunk chunks circular ckpt clamp clamping clang class
    classes classifier cleanup clear cli clip clipfeatureextractor clock clone close closed closing cls cluster cmake
    cmd cnn cnn64 cnt code codegen colab collect collected collection collective collectives column columns com
    combination combine come comfyorgcomfyui comfyui coming comm command commands comment commit common communicate
    communicator communicators companion compare compared comparison compatibility compatible compatibly compilation
    compilations compile compiled compiler compilers compiles complete completed completely complex component components
    compressed compression computations compute computed computer computing concat concatenate conclude concrete
    concurrent cond conda condition conditions conf config configs configuration configurations confirm conflict
    conflicts connect connected connecting connection connections consider considered consistent console const constant
    constants constrain constraint constraints construct constructed constructor consult consume contact contain
    container containerd containing contains content contention context contiguous continue continuing contracting
    control conv conversions convert converted convolution convolutions convolve coordinates coordinator copied copies
    copy copying core coreml cores coroutine correct correctness correspond corresponding corrupt corrupted cost could
    couldn count counter counting counts covariance cp cpp cpu cpython crash crashed crashes crashing create creates
    creating criterion critical cta ctk ctx cu cub cubin cublas cublascreate cublasgemmex cublassgemm cuda cudadevice
    cudadrv cudagetdevicecount cudamalloc cudapy cudart cudnn cudnnerror cudnnexception cudnnfinalize cudss cufft cufile
    cuh cuinit cumesh cuml cumoduleloaddata cumulative cunn cuobjdump cupti cur curand curope current currently cusolver
    cusolverdn cusolverdncreate cusparse cusparselt custom customized cutensor cutensormapencodetiled cutlassf cv cv2
    cxx cxxabi cycle d daemon damaged darwin data dataloader datapipe dataset datasets dbe ddp dead deadlock deal
    dealloc deallocate deallocation debug debugging decay declaration declare decode decoder decompose decomposition
    decorated decorator deepspeed default defaultcpuallocator defaulting defaults define defined definition degraded
    delete deleted demand demo denied dense depend dependant dependencies dependency dependent depending deprecated
    deprecation depth dequantize derivative derivatives derived desc describe described description descriptor
    deserialize design desktop despite destination destroy detach detailed details detect detected detection detector
    detectron determine determined dev devel developer development device devices dgemm diag diagnostic diagnostics
    diagonal dict dictcomp dictionary dicts did didn dies differ difference different differentiability differentiable
    differentiation differs diffoctreerast diffusion dilated dilation dim dimension dimensional dimensionality
    dimensions direct directml directories directory disable disabled disabling disallowed discarding disconnected
    discontinued disk dispatch dispatcher display displayed dist distributed distribution distutils div divide division
    dkms dlerror dll dlopen dlsym dnf dnn docker docs docstring document documentation does doesn doing domain don done
    double down downgrade downgrading download downloaded downloading dram driver driverless drivernotloaded drivers drm
    drop dropout dropped dsa dso dss dst dstadddimsize dstindex dtype dtypes due dummy dumped duplicate duplicated
    during dxg dylib dynamic dynload e e3m4 e4m3 e4m3fn e5m2 each eaddrinuse eager earlier early easily ecc edge
    editable effect effectful eg egg egl eig eigen eigh eight einops either elapsed elastic electron element elements
    elementwise elf elfclass32 elfclass64 ellipsis else embed embedding embeddings emit empty enable enabled enabling
    encode encoder encoding encounter encountered end ended endpoint ends engine engines enough ensure entire entries
    entropy entry enum enumerate env environment environmental environments envs eof epoch epsilon eq equal equals
    equipped equivalent err errno error errored errors especially establish etc eval evaluate evaluating evaluation even
    evenly event events ever every everything ex exact exactly exceed exceeded exceeding except exception exceptions
    excess exclusive exe execute executed execution exhaust exist exists exit exiting exp expand expect expected
    expecting experimental expired explicit explicitly exponent exponential export exported exporting expose exposed
    expression expressions ext extend extension extensions extern external extra extract f fabric fabricmanager facing
    factor factory fail failed failing fails failure failures fallback fallen falling falls false far fast fastai fatal
    fatbin fatbinary fault faulted faults faulty favor fbgemm fd feature features feed fell fetch fetching few fewer ffi
    fft field fields file fileexistserror filename files fill filled filter filters final finalize finally find finds
    fine finish finishes firmware first fit fits five fix fixed flag flags flash flashattention flat flatten flattened
    flax flex float floats floattensor florence2 flow flux fma fn folder folders followed following for forbidden
    forcausallm force forced forconditionalgeneration forever forget forimagetexttotext fork forked form format formats
    formula forward forwarded found four fourth fpic fqn fragmentation fragmented frame framebuffer frames framework
    frameworks free freed freeze fresh friendly from front frontend frozen fsdp full fully func function functionality
    functionalize functioning functions functorch further fuse fused future fwd g gather gave gb gcc gcnarchname gddr ge
    geforce gelu gemm gemmex gemv gencode general generate generating genexpr geometric get getcreator getitem
    getplugincreator getprocaddress getrf gets getstate getting gfortran gguf ghz gib github give given gives giving gl
    glib glibc glibcxx gnu go goes going gomp gone got gpt gpt2inferencemodel gptq gpu gpuallocatorconfig gpudevice
    gpuislost gpus gpusolverdncreate gr grad gradient gradients gradio grads graph graphics graphs greater greenctx gres
    grid gridencoder grouped groupnorm groups grpo gru gsp gt gthread gtx guard guide gxx gz h had hadn haiku half
    handle handled handler handles handling handshake hang hanging hangs happen happens hardtanh hardware has hash hasn
    have haven having hbm hca head headdim header headers heads heartbeat held help helpers here heuristic heuristics
    hgemm hidden high higher hint hip hiperror hipsparse hit hlo hold holds home homebrew hooks hopper host hostname
    hours how however hpp hpu html http https hung hw hybrid i ibverbs id identical identifier identity idle ids idx ie
    if iface ignore ignored ignoring illegal image images immediately immutable impact impl implement implementation
    implemented implements implicitly implies import imported importing importlib imports impossible improper improve in
    include included includes including inclusive incompatibilities incompatibility incompatible incomplete
    inconsistency incorrect incorrectly index indexed indexer indexing indexvalue indicate indicates indices individual
    inf infer inference inferred infiniband info inforom inherit ini init initial initialisation initialise initialised
    initialization initialize initialized initializer initializers inline inner inplace input inputs insert insertion
    inside insmod inspect install installable installation installed installer installs instance instances instantiate
    instantiated instantiation instead instinct instruction insufficient insufficiently int integer integers integral
    integrated intel intended intermediate internal internally internals interpolation interpret interpreted interpreter
    interpreters interrupt interrupted interval into intr intrinsic introduced ints invalid invalidated inverse
    invocation invoke invoked invoking io iommu iomp5md ipykernel ipython ir irrecoverable is isfinite isin isn isnan
    isolation issue issues it item items iter iterable iteration iterations iterator its itself j jagged jax jaxlib
    jaxpr jet jetson jit jnp job jobs join jpeg json just jvp k kb keep keeps kepler kept kernel kernels key keyboard
    keyfile keypath keys keywords kill killed kind knobs know known kwarg kwargs l label labels lack lacks lambda lapack
    laptop large largest last latency later latest launch launched launches launching launchkernelex lax layer layernorm
    layers layout layouts lcuda lda ldb ldc ldcache ldconfig ldd lead leading leaf leak learning least leave leaves
    leaving legacy len length lengths less let letter level lhs lib libc libraries library lift likely limit limited
    limits linalg line linear lines link linkage linked linker linking links linux list listcomp listed listening lists
    lite llvm ln load loaded loader loading loads local localhost locate located location lock locked log logging logic
    logical logits logs longer look looks lookup loop lora loss lost lot low lower lowest lowvram lspci lt lts m mac
    machine macos macosx made magma main maintain major make makes making malformed malloc managed manager managing
    mandatory manual manually many manylinux map mapped margin marked marker markers marketing mask masked masks mat
    match matches matching materialize matmul matrices matrix matter maximum maybe mb mcdm md mean meaningful means
    meant measured megatron mem member members memlock memory memset mentioned mesh message met meta metadata method
    methods mha mhz mib microsoft middle mig might miniconda3 miniforge3 minimal minimum minor minutes miopenstatus
    misaligned misconfigured mismatch mismatched mismatches mismatching missing mistake mix mixing mkl mkldnn ml mla
    mlir mlx mma mmcv mmengine mmu mobile mod mode model modelopt models modes modeset modified modify module modules
    moe moment momentum monitor more most mostly mounted mounting move moved moving mpi mpirun mps ms msbuild msc mse
    msg msvc msvcp msvcr much mul multi multicast multimap multinomial multiplication multiplied multiply multiproc
    multiprocessing must mutable mutate mutated mutation mutations mutually n name named namedtuple namespace naming
    narrow native nccl ncclcommregister ncclinvalidargument ncclinvalidusage nchw ndim ndims ne near necessary need
    needed needs negative neither nested network neural never new newer newest newline next nhwc nic nightly ninja nll
    nmake nms nn no node non none nonetype nonexistent nonlinearity nonnegative nonzero nor norm normal normalization
    normalized normalizer not note notebook nothing notice noticed nouveau now npp npy npz ntasks null nullptr num numa
    number numbers numel numeric numerical numpy nv nvcc nvcr nvcuda nvidia nvjit nvlink nvml nvrm nvrtc nvshmem
    nvswitch nvtx nvvm nx nyi o obj object observed observer obsolete obtain occupied occur occurred occurs oci of off
    official offloading offset offsets often ok old older oldest omitted on once one oneapi online only onnx onnxparser
    onnxruntime oom oomkilled oomkiller op opa opb opcode open openblas opencl opened opengl opening openmp openmpi
    opens openvino operand operands operate operating operation operator operators opnamespace ops opset optax optim
    optimal optimization optimizations optimize optimizer optimizers option optional options or orbax order ordered
    ordering ordinal ordinary org orig original originally originates orin ort os osx other others otherwise our out
    outdated outer output outputs outside outstanding over overall overflow overlap overlapping overload overloaded
    overloads overridden override overwrite own owned owner p pacific pack package packaged packages packed pad padded
    padding paddleocr paddlex paged paging pairs pallas pandas panic parallel parallelism parameter parameters params
    parent parse parsed parser parsing part partial partially partition partitions parts pass passed passes passing
    patch path pathfinder paths pattern pc pci pcie pde pdm peer pending per perf perform performance performed
    performing period permission permissions permitted permutation persistent pic pick picked pickle pickled pid piece
    pil pinned pip pipe pipeline pipelines pjit pjrt pkg place placed placeholder placement plain plan planned plans
    platform platforms please plugin plugins pmap png pod poetry point pointer pointing policy poll polling polymorphic
    polymorphism pooling pools pop populate port portable portion position positional positive possible possibly post
    potential potentially potrf pow ppc64le pragma precision precondition predicate predict prediction prefer prefetch
    prefill prefix preload prepare prepared preparing preprocessor present preserve prestart prev prevent prevented
    prevents previous previously primal primary primitive print printed prints prior private privilege prng prngkeyarray
    probability probably probe probes problem problems probs proc procedure proceed process processed processes
    processgroupnccl processor prod produce produced profile profiles profiling program programs progress projects
    promotion prompt prop proper properly properties property props protected protobuf protocol provide provided
    provider providerlibrary provides providing proxy pruneable pruning ps pt pte pth pti ptr ptx ptxas public pull
    purpose push put py pybind11 pyc pyd pynvjitlink pypi pyproject pypy python pythoninterface pythonsoftwarefoundation
    pytorch q qattn qparams qr qscheme quadro qualifier qualname quant quantizable quantization quantize quantized
    quantizedcacheconfig queries querying queue quint quit quite quota qwen r r32 r35 r36 radeon ragged raise raised
    raises ran random range rank ranks rapids rate rather ratio raw raymarching rc rccl rdma re reach reached read
    reader reading reads ready real realloc really reason reasons rebooting reboots rebuild rebuilding receive received
    receiving recent recently recognized recommend recommended recompile recompiling recorded recording recover recovery
    recursion recursively recv redefinition redistributable reduce reduced reduceop reductions reentrant ref refer
    reference referenced references refers refused refuses reg regardless region register registered registering
    registration regular reinstall reinstalling reject rejected related relative release released releases relevant
    reload relu remain remaining remains remap remapped remapping remote removal remove removed removing rename renamed
    render rendering rendezvous repeat repeated repeats replace replaced replica replicate replicated reply report
    reported reporting reports repository repr represent representation representing reproduce req request requested
    requests require required requirement requirements requires requiring rerun res reserve reserved reset reshape
    resize resnet resolution resolutions resolve resolved resolver resource resources respect respectively respond
    responding response rest restart restarting restarts restore restricted result resulting results resume resuming ret
    rethrown retired retirement retries retrieve retrieving retrying return returning reuse rev reverse revert review
    reward rhs right rm rmapi rminitadapter rmm rmmod rnn roc roce rocm root rootfs rope rotary routine row rows rpath
    rpc rss rt rtc rtx rule rules run runc runfile runner running runtime s safely safetensors said same sampler
    samplers samples sampling sandbox sass satisfiable satisfies satisfy save saved saving saw says sbe scalar scalars
    scale scaler scaling scan scatter schedule scheduler scipy scope scoring scratch script sdist sdk sdp sdpa sdxl
    search searched searching sec second seconds secret section security see seed seek seen sees segfault segment
    segmentation segments select selected selection selective selects self semantics semaphore send sendfile sending
    sense sent sentencepiece separate seq sequence sequences serializable serialization serialize serialized serially
    serve server service serving session set sets setstate setting settings setup several severity sft sgemm sh shall
    shape shaped shapedarray shapes shard sharded sharding shards shared sharing shfl shim shm short should shouldn show
    shown shows shuffle shut shutdown shuts shutting side sigabrt sighup sigint sigmoid signal signature signed sigsegv
    sigterm sigtrap silu similar simple simply since singleton singular site situation size sizes skip skipped skipping
    sklearn slated slice slices slidingwindowcache slots slow slower slowly slurm slurmstepd sm small smallest smem smi
    snapshot sndfile so socket sockets softmax software solved solver some something somewhere soname soon sort sorted
    source sources space sparse sparselt sparsity spatial spawn spec special specific specified specifier specifies
    specifying specs speculative speed spent split spmm sqrt square squeeze sram src srcindex srcselectdimsize srun ssl
    ssm stablehlo stack stacktrace stage stages standalone standard start started starting starts startup stat state
    statement states statically stats status statusor stay std stdc stderr stdin stdout step steps stop stopiteration
    stops storage store stores str stream streamexecutorgpudevice streamlit streams strict stride strided strides string
    strings struct structure structured stub stuck studio style sub subclass subclasses subgraph submit submodule
    submodules subprocess subsequent subset subtype succeed succeeded successful successfully such sudo suffix suggest
    suggested suggestion suitable suite sum summary super supervisor supplied supply support supported supporting
    supports suppress sure svd swap swapped switch switches switching swizzle sycl syevd sym symbol symbols symmetric
    sympy sync synchronization synchronize synchronized synchronizing synchronous syntax sys sysfs system systems t
    table tactic tag tags take taken takes taking tangent tangents tanh tar target targets task tasks tb tcc tcp tell
    temp temperature temporary ten tensor tensorfloat32 tensorflow tensorrt tensors term terminal terminate terminated
    terminates terminating tesla test tested testing tests text tf than that thcudacheck the their them then there
    therefore thermal these they thing third this those though thp thread threadidx threads three threshold throttle
    through throw throwing thrown thus ti tiling time timed timeout timeouts timer times timestep timing titan tls tma
    tmp to todense together token tokenizer tokenizerfast tokenizers tokens toml too took tool toolchain toolkit tools
    top toplevel topology torch torchdynamo torchrun torchscript torchvision total tpu trace traceback traced tracer
    tracing track tracker trailing train trained training trainingarguments transcribe transfer transform transitive
    translate transport transpose treat treated tree triangular tried tries trigger triggered triggers triton trivial
    trl trouble troubleshooting trt true truncated try trying tsl tuple tuples turing turn turned turning turns
    tutorials twice two txt type typed typedict typename types typically typing u ubuntu udp ulimit umd unable unaligned
    unallocated unary unauthorized unavailable unbound uncaught unchanged unclosed uncorrectable uncorrected undeclared
    undefined under underlying understood undo unet unexpected unexpectedly unflatten unfortunately unhandled unicode
    uniform unimplemented uninitialized uninstall unique unit unix unknown unless unlisted unload unlock unmatched unmet
    unnecessary unpack unreachable unrecoverable unregistered unrelated unresolvable unresolved unroll unsafe
    unsatisfiable unsatisfied unscaled unsigned unsized unspecified unstable unsuccessful unsuitable unsupported
    untested until unusable unused up update updated updates upgrade upgraded upgrading upon upper url usable usage
    usages use used useful user uses using util utility utils uvm v vae valid validate validating validation value
    valued values var variable variables variant various varlen vc vcruntime vcvarsall ve vec vector vectors ver verbose
    verification verified verify version versions very vgpu video view views violated violation virt visible vision
    visit visual vjp vm vmap vocab vocabulary void volatile volta volume voxel vram vulkan w wait waiting want wanted
    wants warmup warn warning warnings warns warp warps was wasn watchdog way ways wddm we website weight weights well
    were weren wgmma what whatever wheel wheels when whenever whereas wherever whether which while whl whole whose why
    width win win10 win11 win32 win64 window windows wish with within without wna16 wno won words work worked worker
    workerproc workers workflows working works workspace workspaces workstation world would wouldn wrap wrapped wrapper
    writable write writing written wrong wrote wsl www x x86 xformers xgemm xid xla xorg y yes yet yml you your yum z
    zero zeros zip zlibwapi zn
    不使用 不能使用 不调用 动态链接库 多卡 找不到指定的模块 找不到指定的程序 无法调用 没有使用
    """.split()  # noqa: SIM905
)
