"""The built-in ops in each module of `opvm.ops`. docs/generate_ops.py writes this file."""

# fmt: off
MODULES = {
    "array.argmax": "ArgMaxExt ArgMaxWithValue ArgMinExt ArgMinWithValue Argmax Argmin ArgminV2 MaxDim "
        "MinDim",
    "array.bands": "MatrixDiagPartV3 MatrixDiagV3 MatrixSetDiagV3",
    "array.blocks": "BatchToSpace BatchToSpaceND BatchToSpaceNDV2 DepthToSpace PixelShuffle SpaceToBatch "
        "SpaceToBatchND SpaceToDepth",
    "array.cast": "Cast ListToTensor ScalarToArray ScalarToTensor TensorToList TensorToScalar TensorToTuple "
        "ToDtype TupleToArray TupleToTensor TypeAs ViewDtype",
    "array.creation": "Empty EmptyLike Eps Eye Fill FillScalar FillTensor FillV2 Fills FullLike NewEmpty "
        "NewFull NewOnes NewZeros OneHot OneHotExt Ones OnesLike OnesLikeExt Zeros ZerosLike "
        "ZerosLikeExt",
    "array.diagonals": "Diag DiagExt DiagPart Diagonal DiagonalView FillDiagonal InplaceFillDiagonal",
    "array.embedding": "Embedding EmbeddingDenseBackward EmbeddingLookup",
    "array.embedding_cache": "CacheSwapTable MapCacheIdx MapUniform PadAndShift SubAndFilter UpdateCache",
    "array.gather": "Gather GatherD GatherDGradV2 GatherNd GatherNdExt GatherV2 Index IndexSelect "
        "InnerIndex SparseGatherV2 Take UnravelIndex",
    "array.identity": "CheckNumerics Clone Contiguous Copy Detach GpuConvertToDynamicShape Identity "
        "IdentityN StopGradient",
    "array.join": "Concat ConcatOffset ConcatOffsetV1 Pack ParallelConcat SequenceConcat SequenceStack "
        "Stack StackExt",
    "array.masks": "InplaceMaskedFillScalar InplaceMaskedFillTensor InplaceMaskedScatter MaskedFill "
        "MaskedFillScalar MaskedScatter MaskedSelect MaskedSelectGrad Select SelectV2",
    "array.nonzero": "CountNonZero InnerNonZero NonZero NonZeroExt",
    "array.pad": "ConstantPadND MirrorPad MirrorPadGrad Pad PadV3 PadV3Grad Padding ReflectionPad1D "
        "ReflectionPad1DGrad ReflectionPad2D ReflectionPad2DGrad ReflectionPad3D "
        "ReflectionPad3DGrad ReplicationPad1D ReplicationPad1DGrad ReplicationPad2D "
        "ReplicationPad2DGrad ReplicationPad3D ReplicationPad3DGrad",
    "array.put": "IndexPut InnerInplaceIndexPut InplaceIndexPut InplacePut",
    "array.ranges": "Arange LinSpace LinSpaceExt LogSpace RaggedRange Range RangeV2",
    "array.repeat": "BroadcastTo BroadcastToView DynamicBroadcastTo Expand ExpandAs Meshgrid Repeat "
        "RepeatInterleaveGrad RepeatInterleaveInt RepeatInterleaveTensor Tile",
    "array.reshape": "ExpandDims ExpandDimsView Flatten FlattenExt FlattenGrad Reshape Squeeze View ViewAs",
    "array.scatter": "ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterNd ScatterNdAdd "
        "ScatterNdDiv ScatterNdMax ScatterNdMin ScatterNdMul ScatterNdSub ScatterNdUpdate "
        "ScatterNonAliasingAdd ScatterSub ScatterUpdate TensorScatterAdd TensorScatterDiv "
        "TensorScatterMax TensorScatterMin TensorScatterMul TensorScatterSub "
        "TensorScatterUpdate",
    "array.scatter_along": "InplaceScatterAdd InplaceScatterSrc InplaceScatterSrcReduce InplaceScatterValue "
        "InplaceScatterValueReduce Scatter ScatterAddExt ScatterAddWithAxis ScatterValue "
        "TensorScatterElements TensorScatterElementsExt",
    "array.scatter_slices": "IndexAdd IndexAddExt IndexFill IndexFillScalar IndexFillTensor InplaceAdd "
        "InplaceIndexAdd InplaceIndexAddExt InplaceIndexCopy InplaceIndexFillScalar "
        "InplaceIndexFillTensor InplaceSub InplaceUpdate InplaceUpdateV2",
    "array.searching": "Bucketize LowerBound SearchSorted UpperBound",
    "array.segments": "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum UnsortedSegmentMax "
        "UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
    "array.shapes": "DType DynamicBroadcastGradientArgs DynamicShape InvertPermutation Rank Shape Size "
        "TensorShape",
    "array.slices": "AsStrided AsStridedView Narrow NarrowView SelectExtView SelectView Slice SliceExt "
        "SliceExtView SliceGrad",
    "array.sorting": "ArgSort Kthvalue NthElement Sort SortExt TopK TopkExt",
    "array.split": "Chunk ChunkView SequenceUnstack Split SplitTensor SplitTensorView SplitV SplitWithSize "
        "SplitWithSizeView Unpack Unstack UnstackExtView",
    "array.stitch": "DynamicStitch SequenceMask",
    "array.strided_slice": "StridedSlice StridedSliceGrad TensorCopySlices",
    "array.transpose": "ChannelShuffle ConjugateTranspose ReverseSequence ReverseV2 Roll TExt Transpose "
        "TransposeExtView TransposeView",
    "array.triangles": "MatrixBandPart Tril TrilExt TrilIndices Triu TriuIndices",
    "array.unique": "InnerUnique ListDiff Unique Unique2 UniqueConsecutive UniqueDim UniqueWithPad",
    "collective.direct": "BatchISendIRecv NeighborExchange Receive Send",
    "collective.fused": "AllGatherMatmul MatmulAllReduceAddRmsNorm MatmulReduceScatter SyncBatchNorm "
        "SyncBatchNormGrad",
    "collective.halo": "NeighborExchangeV2 NeighborExchangeV2Grad",
    "collective.inner": "DistCommIsend InnerCommAllGather InnerCommAllReduce InnerCommAllToAllV "
        "InnerCommIrecv InnerCommIsend InnerCommReduceScatter",
    "collective.into": "DistCommAllGatherIntoTensor DistCommAllReduce DistCommBarrier DistCommBroadcast "
        "DistCommGatherIntoTensor DistCommIrecv DistCommReduce DistCommReduceScatter "
        "DistCommReduceScatterTensor DistCommScatter DistCommScatterTensor",
    "collective.into_uneven": "DistCommAllGatherIntoTensorUneven DistCommAllToAllVC DistCommAllToAllVSingle "
        "DistCommReduceScatterTensorUneven",
    "collective.moving": "AllGather AlltoAll Barrier Broadcast CollectiveGather CollectiveScatter",
    "collective.reducing": "AllReduce Reduce ReduceScatter",
    "collective.sharding": "AShardIdentity Reshard _GetTensorSlice _HostAllGather _HostReduceScatter "
        "_MicroStepAllGather _MiniStepAllGather _MirrorMicroStepOperator "
        "_MirrorMiniStepOperator _MirrorOperator _VirtualAccuGrad _VirtualAdd "
        "_VirtualAssignAdd _VirtualAssignKvCache _VirtualDataset _VirtualDiv "
        "_VirtualOutput _VirtualPipelineEnd",
    "collective.uneven": "AllGatherV AlltoAllV AlltoAllVC ReduceScatterV _AllSwap",
    "elementwise.activation": "HShrink HShrinkGrad HSigmoid HSigmoidGrad HSwish HSwishGrad Hardtanh "
        "HardtanhGrad InplaceHardtanh InplaceReLU InplaceThreshold LeakyReLUExt "
        "LeakyReLUGradExt ReLU ReLU6 ReLU6Grad ReLUV3 ReluGrad SoftShrink "
        "SoftShrinkGrad Threshold ThresholdGrad",
    "elementwise.activation_smooth": "CeLU Elu EluExt EluGrad EluGradExt FastGeLU FastGeLUGrad FastGelu "
        "GeLU GeLUGrad Gelu GeluExt GeluGradExt InplaceElu InplaceSiLU "
        "LogSigmoid LogSigmoidGrad Mish MishExt MishGradExt SeLU SeLUExt "
        "SeluGrad SiLU SiLUGrad Softplus SoftplusExt SoftplusGrad "
        "SoftplusGradExt Softsign",
    "elementwise.arithmetic": "Abs AbsGrad AccumulateNV2 Add AddExt AddN AddScalar AddV2 Addcmul AddcmulExt "
        "Lerp LerpScalar Mul MulNoNan Muls Neg SequenceAddN Sign SquaredDifference "
        "Sub SubExt SubScalar TensorAdd",
    "elementwise.bessel": "BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e "
        "BesselK1 BesselK1e BesselY0 BesselY1",
    "elementwise.comparison": "ApproximateEqual CompareAndBitpack EqScalar Equal EqualExt FloatStatus "
        "Greater GreaterEqual GreaterEqualScalar Heaviside IsClose IsFinite IsInf "
        "IsNan IsNegInf Less LessEqual LessScalar NeScalar NotEqual",
    "elementwise.complex": "Angle Complex ComplexAbs Conj Imag ImagView Polar Real RealView",
    "elementwise.division": "Addcdiv AddcdivExt Div DivMod DivMods DivNoNan Divs FloorDiv FloorDivScalar "
        "FloorMod FmodScalar FmodTensor Gcd Inv InvGrad Lcm Mod RealDiv Reciprocal "
        "ReciprocalGrad RemainderScalarTensor RemainderTensorScalar "
        "RemainderTensorTensor TruncateDiv TruncateMod Xdivy",
    "elementwise.extrema": "ClampMin ClampScalar ClampTensor Fmax Fmin Maximum MaximumGrad MaximumGradGrad "
        "Minimum MinimumGrad MinimumGradGrad",
    "elementwise.gamma": "Betainc Digamma Igamma IgammaGradA Igammac Lgamma Mvlgamma MvlgammaGrad Polygamma "
        "Zeta",
    "elementwise.inplace": "InplaceAddExt InplaceAddsExt InplaceClampScalar InplaceClampTensor InplaceCopy "
        "InplaceDiv InplaceDivMod InplaceDivMods InplaceDivs InplaceErfinv InplaceExp "
        "InplaceFillScalar InplaceFillTensor InplaceFloor InplaceFloorDivide "
        "InplaceFloorDivides InplaceLog InplaceMul InplaceMuls "
        "InplaceRemainderTensorScalar InplaceRemainderTensorTensor InplaceSigmoid "
        "InplaceSign InplaceStopGradient InplaceSubExt InplaceSubScalar InplaceTanh "
        "InplaceZero",
    "elementwise.logic": "BitwiseAnd BitwiseAndScalar BitwiseAndTensor BitwiseNot BitwiseOr BitwiseOrScalar "
        "BitwiseOrTensor BitwiseXor BitwiseXorScalar BitwiseXorTensor Invert LeftShift "
        "LogicalAnd LogicalNot LogicalOr LogicalXor PopulationCount RightShift",
    "elementwise.powers": "Exp Exp2 Expm1 Hypot Log Log10 Log1p Log2 LogAddExp LogAddExp2 Pow "
        "PowScalarTensor PowTensorScalar Rsqrt RsqrtGrad Sqrt SqrtGrad Square "
        "XLogYScalarOther XLogYScalarSelf Xlogy",
    "elementwise.rounding": "Ceil Floor Frac NanToNum NextAfter Rint Round Trunc",
    "elementwise.sigmoid": "Logit LogitGrad Sigmoid SigmoidGrad",
    "elementwise.special": "Erf Erfc Erfinv",
    "elementwise.trigonometry": "ACos ACosGrad AcosExt Acosh AcoshExt AcoshGrad Asin AsinExt AsinGrad Asinh "
        "AsinhExt AsinhGrad Atan Atan2 Atan2Ext AtanExt AtanGrad Atanh Cos Cosh Sin "
        "Sinc Sinh Tan Tanh TanhGrad",
    "exported.float_status": "AllFinite NPUAllocFloatStatus NPUClearFloatStatus NPUClearFloatStatusV2 "
        "NPUGetFloatStatus NPUGetFloatStatusV2",
    "exported.layer_ops": "ClipByNorm MatrixDiag MatrixDiagPart MatrixSetDiag",
    "exported.messages": "Format JoinedStr Raise",
    "exported.open_index": "GetTupleIndexInfo NormalizeTupleIndex RemoveExpandedDims SliceToIndices",
    "exported.sequence_queries": "InSequence SequenceAddOffset SequenceCount SequenceIndex SequenceMax "
        "SequenceMin SequenceZerosLike TileSize list_equal list_greater_equal "
        "list_greater_than list_le list_lt shape_mul tuple_equal "
        "tuple_greater_equal tuple_greater_than tuple_le tuple_lt",
    "exported.shape_calc": "ShapeCalc",
    "exported.thor": "CholeskyTrsm DetTriangle ThorIm2Col UpdateThorGradient",
    "exported.thor_ascend": "CusBatchMatMul CusCholeskyTrsm CusMatMulCube CusMatrixCombine "
        "CusTranspose02314",
    "flow.assign": "Assign AssignAdd AssignSub",
    "flow.control": "Partial Switch SwitchLayer switch_layer",
    "flow.guard": "Guard",
    "flow.loops": "ForiLoop Scan WhileLoop",
    "flow.markers": "DumpGradient HookBackward InsertGradientOf MoveTo Reusing TensorDump _DynamicLossScale "
        "identity",
    "flow.overwrite": "CopyWithSlice DynamicAssign",
    "flow.reports": "Assert HistogramSummary ImageSummary Print ScalarSummary TensorSummary",
    "flow.scalars": "BoolNot DtypeToEnum ScalarAdd ScalarBool ScalarCast ScalarDiv ScalarEq ScalarFloorDiv "
        "ScalarGe ScalarGt ScalarLe ScalarLog ScalarLt ScalarMax ScalarMin ScalarMod ScalarMul "
        "ScalarPow ScalarSub ScalarUadd ScalarUsub bit_and bit_left_shift bit_or "
        "bit_right_shift bit_xor bool_and bool_eq bool_not bool_or is_ is_not",
    "flow.sequences": "ListAppend ListGetItem ListInsert ListToTuple MakeList MakeTuple RealMakeTuple "
        "RealTupleGetItem SequenceAdd SequenceMul SequenceSlice SequenceSliceSetItem "
        "TupleGetItem TupleToList array_len list_getitem list_setitem make_list make_range "
        "sequence_len tuple_setitem",
    "flow.state": "Depend Load TensorMove UpdateState",
    "image.boxes": "BoundingBoxDecode BoundingBoxEncode CheckValid IOU",
    "image.color": "AdjustContrastv2 AdjustHue AdjustSaturation HSVToRGB RGBToHSV",
    "image.crop": "CropAndResize CropAndResizeGradBoxes CropAndResizeGradImage",
    "image.glimpse": "ExtractGlimpse",
    "image.grid": "AffineGrid AffineGridGrad GridSampler2D GridSampler2DGrad GridSampler3D "
        "GridSampler3DGrad",
    "image.random_crop": "SampleDistortedBoundingBoxV2",
    "image.resize": "DynamicResizeNearestNeighbor ResizeArea ResizeBicubic ResizeBicubicGrad "
        "ResizeBilinearGrad ResizeBilinearV2 ResizeLinear1D ResizeLinear1DGrad "
        "ResizeNearestNeighbor ResizeNearestNeighborGrad ResizeNearestNeighborV2 "
        "ResizeNearestNeighborV2Grad ResizeV2 ResizeV2Grad",
    "image.roi": "ROIAlign ROIAlignGrad",
    "image.scale_and_translate": "ScaleAndTranslate ScaleAndTranslateGrad",
    "image.suppression": "CombinedNonMaxSuppression NMSWithMask NonMaxSuppressionV3 "
        "NonMaxSuppressionWithOverlaps",
    "image.upsample": "UpsampleBicubic2D UpsampleBicubic2DGrad UpsampleBilinear2D UpsampleBilinear2DGrad "
        "UpsampleLinear1D UpsampleLinear1DGrad UpsampleNearest1D UpsampleNearest1DGrad "
        "UpsampleNearest2D UpsampleNearest2DGrad UpsampleNearest3D UpsampleNearest3DGrad "
        "UpsampleTrilinear3D UpsampleTrilinear3DGrad",
    "linalg.cholesky": "Cholesky CholeskyGrad CholeskyInverse CholeskySolve",
    "linalg.eigen": "Eig Eigh SelfAdjointEig Svd",
    "linalg.einsum": "Einsum EinsumExt EinsumGrad",
    "linalg.lu": "Lu LuSolve LuUnpack LuUnpackGrad",
    "linalg.matmul": "Addbmm Addmm Addmv Baddbmm BatchMatMul BatchMatMulExt Dot InplaceAddmm MatMul "
        "MatMulExt Mm Mv Vdot",
    "linalg.matrix_functions": "LogMatrixDeterminant MatrixDeterminant MatrixExp MatrixInverse "
        "MatrixInverseExt MatrixLogarithm MatrixPower Trace TraceExt TraceGrad "
        "TraceV2 TraceV2Grad",
    "linalg.qr": "Geqrf LinalgQr Orgqr Ormqr Qr",
    "linalg.solve": "Lstsq LstsqV2 MatrixSolve MatrixSolveLs MatrixTriangularSolve SolveTriangular "
        "TriangularSolve TridiagonalMatMul TridiagonalSolve",
    "llm.attention.deepseek": "LightningIndexer SparseFlashAttention SparseFlashAttentionGrad",
    "llm.attention.flash": "FlashAttentionScore FlashAttentionScoreGrad",
    "llm.attention.inference": "FusedInferAttentionScore IncreFlashAttention PromptFlashAttention",
    "llm.attention.latent": "Mla",
    "llm.attention.nsa_compress": "NsaCompress NsaCompressAttention NsaCompressGrad",
    "llm.attention.nsa_select": "NsaSelectAttention NsaSelectAttentionGrad",
    "llm.attention.paged": "PagedAttention PagedAttentionMask",
    "llm.attention.ring": "RingAttentionUpdate",
    "llm.attention.speed": "SpeedFusionAttention SpeedFusionAttentionGrad",
    "llm.caches": "KVCacheScatterUpdate ReshapeAndCache",
    "llm.capacity": "TopKRouter TopPRouter",
    "llm.combining": "InnerMoeTokenUnpermute MoeFinalizeRouting MoeTokenUnpermute MoeTokenUnpermuteGrad",
    "llm.decoding": "NoRepeatNGram",
    "llm.fault_injection": "GenerateEodMaskV2",
    "llm.feed_forward": "FFN FFNExt NpuGelu TransposeBatchMatmulTranspose",
    "llm.gating": "FusedAddTopKDiv GroupTopk MoeGatingTopKSoftmax",
    "llm.grouped": "Gmm GmmV2 GroupedMatmul GroupedMatmulV2 GroupedMatmulV4",
    "llm.grouped_gradients": "GmmBackward GmmBackwardFusion GmmV2Backward GmmV2BackwardFusion "
        "InplaceGroupedMatmulAdd InplaceMatmulAdd",
    "llm.norms": "AddLayerNormGrad AddLayerNormV2 AddRmsNorm",
    "llm.rotary": "ApplyRotaryPosEmb DynamicNTK RotaryPositionEmbedding RotaryPositionEmbeddingGrad",
    "llm.routing": "MoeComputeExpertTokens MoeInitRouting MoeInitRoutingV2 MoeTokenPermute "
        "MoeTokenPermuteGrad",
    "math.classes": "ComputeAccidentalHits ConfusionMatrix",
    "math.counting": "Bincount BincountExt EqualCount HistcExt Histogram HistogramFixedWidth",
    "math.cumulative": "CumProd CumSum Cummax Cummin CumminExt CumsumExt CumulativeLogsumexp",
    "math.distance": "Cdist CdistGrad Pdist PdistGrad",
    "math.fourier": "DCT DCTN FFT FFT2 FFTN HFFT HFFT2 HFFTN IDCT IDCTN IFFT IFFT2 IFFTN IHFFT IHFFT2 "
        "IHFFTN IRFFT IRFFT2 IRFFTN RFFT RFFT2 RFFTN",
    "math.fourier_adjoint": "FFTOrtho FFTShapeCopy IRFFTDouble",
    "math.moments": "Centralization ReduceStd Std StdMean Var VarMean",
    "math.norms": "EuclideanNorm LinalgVectorNorm LpNorm LpNormV2 Norm NuclearNorm Renorm SquareSumAll",
    "math.quantiles": "Median MedianDim MedianExt MedianGrad Quantile",
    "math.reduction": "Any AnyExt LogSumExp Max MeanExt Min Nansum ProdExt ReduceAll ReduceAny ReduceMax "
        "ReduceMean ReduceMin ReduceProd ReduceSum SumExt",
    "math.spectrum": "FFTFreq FFTShift FFTWithSize IFFTShift RFFTFreq STFT",
    "math.vectors": "Correlate Cross Ger InplaceAddr Outer",
    "math.window_functions": "BartlettWindow BlackmanWindow HammingWindow",
    "nn.adaptive_pool": "AdaptiveAvgPool1D AdaptiveAvgPool2D AdaptiveAvgPool2DExt AdaptiveAvgPool2DGrad "
        "AdaptiveAvgPool2DGradExt AdaptiveAvgPool3D AdaptiveAvgPool3DExt "
        "AdaptiveAvgPool3DGrad AdaptiveAvgPool3DGradExt AdaptiveMaxPool1D AdaptiveMaxPool2D "
        "AdaptiveMaxPool2DGrad AdaptiveMaxPool3D AdaptiveMaxPool3DGrad",
    "nn.argmax_pool": "FuncMaxPool2D MaxPool3DGradWithArgmax MaxPool3DWithArgmax MaxPoolGradGradWithArgmax "
        "MaxPoolGradWithArgmax MaxPoolGradWithArgmaxV2 MaxPoolGradWithIndices "
        "MaxPoolGradWithMask MaxPoolWithArgmax MaxPoolWithArgmaxV2 MaxPoolWithIndices "
        "MaxPoolWithMask",
    "nn.avg_pool": "AvgPool AvgPool1D AvgPool2D AvgPool2DGrad AvgPool3D AvgPool3DExt AvgPool3DGrad "
        "AvgPool3DGradExt AvgPoolGrad AvgPoolGradV1 AvgPoolV1",
    "nn.convolution": "Conv2D Conv3D Conv3DTranspose DepthwiseConv2dNative",
    "nn.convolution_functional": "Conv1DExt Conv1DPadding Conv2DExt Conv2DPadding Conv3DExt Conv3DPadding "
        "ConvTranspose2D Convolution ConvolutionGrad",
    "nn.convolution_gradients": "Conv2DBackpropFilter Conv2DBackpropInput Conv2DTranspose "
        "Conv3DBackpropFilter Conv3DBackpropInput "
        "DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput",
    "nn.convolution_variants": "ConvTbc ConvolutionStr ConvolutionStrGrad",
    "nn.data_format": "DataFormatDimMap DataFormatVecPermute",
    "nn.deformable": "DeformableOffsets DeformableOffsetsGrad",
    "nn.deformable_attention": "MultiScaleDeformableAttn MultiScaleDeformableAttnGrad",
    "nn.dropout": "Dropout Dropout2D Dropout3D DropoutDoMask DropoutDoMaskExt DropoutExt DropoutGenMask "
        "DropoutGenMaskExt DropoutGrad DropoutGradExt",
    "nn.dropout_functional": "Dropout2dExt FuncDropoutExt",
    "nn.fractional_boundaries": "FractionalAvgPool FractionalAvgPoolGrad FractionalMaxPool "
        "FractionalMaxPoolGrad",
    "nn.fractional_pool": "FractionalMaxPool3DGradWithFixedKsize FractionalMaxPool3DWithFixedKsize "
        "FractionalMaxPoolGradWithFixedKsize FractionalMaxPoolWithFixedKsize",
    "nn.layers": "BiasAdd BiasAddGrad Dense GLU GluGrad PReLU PReLUGrad Swiglu SwigluGrad",
    "nn.loss": "L1LossBackwardExt L1LossExt L2Loss MSELossExt MSELossGradExt SmoothL1Loss SmoothL1LossGrad "
        "SoftMarginLoss SoftMarginLossGrad",
    "nn.loss_classes": "InTopK NLLLoss NLLLoss2d NLLLoss2dGrad NLLLossGrad SoftmaxCrossEntropyWithLogits "
        "SparseSoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogitsV2",
    "nn.loss_ctc": "CTCGreedyDecoder CTCLoss CTCLossV2 CTCLossV2Grad",
    "nn.loss_entropy": "BCEWithLogitsLoss BinaryCrossEntropy BinaryCrossEntropyGrad "
        "BinaryCrossEntropyWithLogitsBackward KLDiv KLDivGrad KLDivLoss KLDivLossGrad "
        "SigmoidCrossEntropyWithLogits SigmoidCrossEntropyWithLogitsGrad",
    "nn.loss_fused": "CosineEmbeddingLoss CrossEntropyLoss CrossEntropyLossGrad",
    "nn.loss_margin": "MultiMarginLoss MultiMarginLossGrad MultilabelMarginLoss MultilabelMarginLossGrad "
        "TripletMarginLoss",
    "nn.max_pool": "MaxPool MaxPool3D MaxPool3DGrad MaxPool3DGradGrad MaxPoolGrad MaxPoolGradGrad "
        "MaxPoolGradV1 MaxPoolV1",
    "nn.morphology": "Dilation2D Dilation2DBackpropFilter Dilation2DBackpropInput",
    "nn.norm_batch": "BatchNorm BatchNormExt BatchNormGrad BatchNormGradExt BatchNormGradGrad InstanceNorm "
        "InstanceNormGrad",
    "nn.norm_group": "GroupNorm GroupNormGrad L2Normalize L2NormalizeGrad LRN LRNGrad",
    "nn.norm_layer": "LayerNorm LayerNormExt LayerNormGrad LayerNormGradExt LayerNormGradGrad "
        "LayerNormGradV3 LayerNormV3 RmsNorm RmsNormGrad",
    "nn.norm_sync": "BatchNormElemt BatchNormElemtGrad BatchNormGatherStatsWithCounts BatchNormReduceGrad "
        "BatchNormStats",
    "nn.patches": "Col2Im Col2ImExt Col2ImGrad ExtractImagePatches ExtractVolumePatches Im2Col Im2ColExt",
    "nn.recurrent": "LSTM LSTMGrad",
    "nn.recurrent_layers": "BasicLSTMCell DynamicGRUV2 DynamicRNN",
    "nn.softmax": "LogSoftmax LogSoftmaxExt LogSoftmaxGrad Softmax SoftmaxBackward SoftmaxGrad",
    "nn.unpool": "MaxUnpool2D MaxUnpool2DExt MaxUnpool2DGrad MaxUnpool3D MaxUnpool3DGrad",
    "optimizers.adafactor": "FusedAdaFactor FusedAdaFactorWithGlobalNorm",
    "optimizers.adagrad": "ApplyAdadelta ApplyAdagrad ApplyAdagradDA ApplyAdagradV2 ApplyCenteredRMSProp "
        "ApplyFtrl ApplyProximalAdagrad ApplyRMSProp",
    "optimizers.adam": "Adam AdamNoUpdateParam AdamW AdamWeightDecay ApplyAdaMax ApplyAdamW "
        "ApplyAdamWithAmsgrad ApplyAdamWithAmsgradV2 FusedCastAdamWeightDecay",
    "optimizers.lamb": "Lamb LambApplyOptimizerAssign LambApplyWeightAssign",
    "optimizers.momentum": "ApplyAddSign ApplyGradientDescent ApplyKerasMomentum ApplyMomentum "
        "ApplyPowerSign ApplyProximalGradientDescent FusedWeightScaleApplyMomentum "
        "LARSUpdate SGD",
    "optimizers.sparse": "FusedSparseAdam FusedSparseFtrl FusedSparseLazyAdam FusedSparseProximalAdagrad "
        "SparseApplyAdadelta SparseApplyAdagrad SparseApplyAdagradDA SparseApplyAdagradV2 "
        "SparseApplyCenteredRMSProp SparseApplyFtrl SparseApplyFtrlV2 SparseApplyMomentum "
        "SparseApplyProximalAdagrad SparseApplyProximalGradientDescent SparseApplyRMSProp",
    "quantisation.calibration": "IFMR WtsARQ",
    "quantisation.dynamic": "DequantSwigluQuant DynamicBlockQuant DynamicQuantExt",
    "quantisation.fake": "FakeQuantParam FakeQuantPerChannel FakeQuantPerChannelGrad FakeQuantPerLayer "
        "FakeQuantPerLayerGrad FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsGradient "
        "FakeQuantWithMinMaxVarsPerChannel FakeQuantWithMinMaxVarsPerChannelGradient "
        "MinMaxUpdatePerChannel MinMaxUpdatePerLayer",
    "quantisation.folding": "BatchNormFold2 BatchNormFold2D BatchNormFold2Grad BatchNormFold2GradD "
        "BatchNormFold2GradReduce CorrectionMul CorrectionMulGrad "
        "CorrectionMulGradReduce",
    "quantisation.folding_statistics": "BatchNormFold BatchNormFoldD BatchNormFoldGrad BatchNormFoldGradD",
    "quantisation.learned": "ActULQClampMaxGrad ActULQClampMinGrad ActsULQ ActsULQInputGrad "
        "FakeLearnedScaleQuantPerChannel FakeLearnedScaleQuantPerChannelGrad "
        "FakeLearnedScaleQuantPerChannelGradD "
        "FakeLearnedScaleQuantPerChannelGradDReduce FakeLearnedScaleQuantPerLayer "
        "FakeLearnedScaleQuantPerLayerGrad FakeLearnedScaleQuantPerLayerGradD "
        "FakeLearnedScaleQuantPerLayerGradDReduce",
    "quantisation.quant_matmul": "QuantBatchMatmul QuantMatmul",
    "quantisation.static": "AntiQuant Dequant Quant QuantV2",
    "quantisation.weight_matmul": "WeightQuantBatchMatmul",
    "random.candidates": "LogUniformCandidateSampler UniformCandidateSampler",
    "random.choices": "Multinomial MultinomialExt MultinomialWithReplacement RandomCategorical "
        "RandomChoiceWithMask RandomShuffle Randperm RandpermExt RandpermV2",
    "random.generator": "Generator",
    "random.stateless": "BernoulliExt InplaceBernoulliScalar InplaceBernoulliTensor InplaceExponential "
        "InplaceNormal InplaceRandom InplaceUniform NormalFloatFloat NormalFloatTensor "
        "NormalTensorFloat NormalTensorTensor RandExt RandInt RandIntLike RandLikeExt Randn "
        "RandnLike UniformExt",
    "random.values": "Bernoulli Cauchy Gamma LogNormalReverse NonDeterministicInts "
        "ParameterizedTruncatedNormal Poisson RandomGamma RandomPoisson StandardLaplace "
        "StandardNormal TruncatedNormal Uniform UniformInt UniformReal",
    "sparse.arithmetic": "SparseAdd SparseAddGrad SparseDenseCwiseAdd SparseDenseCwiseDiv "
        "SparseDenseCwiseMul SparseSoftmax SparseSparseMaximum SparseSparseMinimum "
        "SparseTensorDenseAdd",
    "sparse.arrange": "Coalesce SparseConcat SparseFillEmptyRows SparseFillEmptyRowsGrad SparseReorder "
        "SparseReshape SparseSlice SparseSliceGrad SparseSplit",
    "sparse.batched": "CSRSparseMatrixToDense CSRSparseMatrixToSparseTensor DenseToCSRSparseMatrix "
        "SparseTensorToCSRSparseMatrix",
    "sparse.csr": "COO2CSR CSR2COO CSRDiv CSRGather CSRMM CSRMV CSRMul CSRReduceSum",
    "sparse.dense": "SparseToDense SparseToDenseV2",
    "sparse.edit_distance": "EditDistance",
    "sparse.matrices": "SparseMatrixAdd SparseMatrixMatMul SparseMatrixNNZ SparseMatrixSoftmax "
        "SparseMatrixSparseMatMul SparseMatrixTranspose",
    "sparse.products": "SparseAddmm SparseTensorDenseMatmul Sspaddmm",
    "sparse.ragged": "RaggedTensorToSparse RaggedTensorToTensor",
    "sparse.segments": "SparseSegmentMean SparseSegmentMeanGrad SparseSegmentMeanWithNumSegments "
        "SparseSegmentSqrtN SparseSegmentSqrtNGrad SparseSegmentSqrtNWithNumSegments "
        "SparseSegmentSum SparseSegmentSumGrad SparseSegmentSumWithNumSegments",
    "sparse.sets": "DenseToDenseSetOperation DenseToSparseSetOperation SetSize SparseCountSparseOutput",
}
