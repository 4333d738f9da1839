# The weights are those of the authors' fitted model (MIT licence; see NOTICE).
learner: logistic
intercept: -5.81818207612
weights:
  age:
    {weight: 0.273428539966885, centre: 62.9986106597671, scale: 6.03368865505168,
     label: Age, unit: years, range: [50, 80], limits: [18, 110]}
  sex:
    {weight: 0.146328740632679, centre: 0.471415810629745, scale: 0.499200855545303,
     label: Sex, levels: {female: 1, male: 0}, aliases: {f: female, m: male}}
  family_history:
    {weight: 0.103803492887494, centre: 0.238127140092303, scale: 0.425953179332835,
     label: Family history of lung cancer, levels: {"no": 0, "yes": 1},
     aliases: &yes_no {0: "no", 1: "yes", "false": "no", "true": "yes"}}
  COPD_or_emphysema:
    {weight: -0.155510090640944, centre: 0.169123120440673, scale: 0.374874580913512,
     label: History of COPD or emphysema, levels: {"no": 0, "yes": 1}, aliases: *yes_no}
  smoking_status:
    {weight: -0.101568632825238, centre: 0.442980497245794, scale: 0.496756625679743,
     label: Smoking status, levels: {current: 0, former: 1}}
  smoking_years:
    {weight: 0.148263937808402, centre: 41.0856807736564, scale: 9.26290703375162,
     label: Duration of smoking, unit: years, range: [10, 70], limits: [0, 90]}
  cigarettes_per_day:
    {weight: 0.0743508329291927, centre: 25.9513919904719, scale: 10.9506287628713,
     label: Cigarettes per day, range: [5, 80], limits: [0, 200]}
  BMI:
    {weight: -0.0491630661602, centre: 26.8559355629668, scale: 4.70165078115199,
     label: Body mass index, unit: kg/m², range: [15, 50], limits: [10, 100]}
  CT.GTVp.original_shape_Elongation:
    {weight: 0.0175466939875242, centre: 0.731342215612421, scale: 0.145386255905207}
  CT.GTVp.original_shape_Flatness:
    {weight: 0.0831907020077071, centre: 0.518596216725052, scale: 0.183662724922624}
  CT.GTVp.original_shape_LeastAxisLength:
    {weight: 0.421023339005855, centre: 4.24967852046265, scale: 3.5078100445708,
     label: Shortest axis, unit: mm, range: [0, 30], limits: [0, 60]}
  CT.GTVp.original_shape_Sphericity:
    {weight: -0.12520720392356, centre: 0.765511844926115, scale: 0.0925370330029762}
  CT.GTVp.original_firstorder_MeanAbsoluteDeviation:
    {weight: -0.254327571284969, centre: 142.18324509858, scale: 84.6488445466687}
  CT.GTVp.original_glcm_InverseVariance:
    {weight: 0.238440149760287, centre: 0.180839031742651, scale: 0.0958403570143637}
  CT.GTVp.original_glszm_HighGrayLevelZoneEmphasis:
    {weight: -0.223613031776074, centre: 304.041108878871, scale: 397.593486415935}
  CT.GTVp.original_gldm_LargeDependenceEmphasis:
    {weight: 0.0213954472832298, centre: 5.98319750348819, scale: 9.13419150090748}
  CT.GTVp.wavelet-LLH_firstorder_MeanAbsoluteDeviation:
    {weight: -0.0614336689524437, centre: 121.75732561022, scale: 103.457583054582}
  CT.GTVp.wavelet-LLH_glcm_Idm:
    {weight: 0.0320417148091178, centre: 0.252823149379329, scale: 0.157875799365171}
  CT.GTVp.wavelet-LLH_glcm_Idn:
    {weight: 0.077262711769319, centre: 0.822169061675824, scale: 0.0745991155502075}
  CT.GTVp.wavelet-LLH_glcm_InverseVariance:
    {weight: 0.225834697420367, centre: 0.233810839251638, scale: 0.128567157227929}
  CT.GTVp.wavelet-LLH_glrlm_GrayLevelNonUniformity:
    {weight: 0.0938758085894544, centre: 55.4536471825428, scale: 522.303217133907}
  CT.GTVp.wavelet-LLH_glrlm_LongRunLowGrayLevelEmphasis:
    {weight: -0.0252746354075776, centre: 0.112418546159818, scale: 0.21137150134072}
  CT.GTVp.wavelet-LLH_gldm_DependenceNonUniformityNormalized:
    {weight: -0.0508389162527619, centre: 0.370906323074833, scale: 0.271442789895107}
  CT.GTVp.wavelet-LLH_gldm_LargeDependenceHighGrayLevelEmphasis:
    {weight: 0.0158190683276469, centre: 2002.23043724671, scale: 3230.63294437264}
  CT.GTVp.wavelet-LLH_ngtdm_Busyness:
    {weight: -0.0254573164840819, centre: 0.590779146172502, scale: 8.10186671813489}
  CT.GTVp.wavelet-LHL_firstorder_Maximum:
    {weight: 0.0309430800627479, centre: 328.776579292463, scale: 247.132460372135}
  CT.GTVp.wavelet-LHL_firstorder_Mean:
    {weight: -0.206298346058918, centre: -45.1062005670496, scale: 62.6861709163253}
  CT.GTVp.wavelet-LHL_firstorder_Skewness:
    {weight: -0.026365920124661, centre: 0.0166969513860037, scale: 0.494706941659814}
  CT.GTVp.wavelet-LHL_glcm_Imc2:
    {weight: -0.21998603259219, centre: 0.93372887891258, scale: 0.0999796919796321}
  CT.GTVp.wavelet-LHL_glcm_MCC:
    {weight: -0.188253455363541, centre: 0.83223527770686, scale: 0.179281448625104}
  CT.GTVp.wavelet-LHL_gldm_LargeDependenceEmphasis:
    {weight: -0.207312548301355, centre: 7.38520843681816, scale: 8.83775346448498}
  CT.GTVp.wavelet-LHL_gldm_LargeDependenceHighGrayLevelEmphasis:
    {weight: -0.0436218770084164, centre: 2104.98172631935, scale: 3485.24526035895}
  CT.GTVp.wavelet-LHL_gldm_LargeDependenceLowGrayLevelEmphasis:
    {weight: 0.208382014944423, centre: 0.319406229187929, scale: 0.890376037108199}
  CT.GTVp.wavelet-LHL_ngtdm_Busyness:
    {weight: -0.105936553610566, centre: 0.188184658012208, scale: 0.498041296298011}
  CT.GTVp.wavelet-LHL_ngtdm_Complexity:
    {weight: 0.114062843825285, centre: 2463.22300805142, scale: 6360.4747181692}
  CT.GTVp.wavelet-LHH_firstorder_Minimum:
    {weight: -0.242783342806048, centre: -110.738658223568, scale: 112.511984204917}
  CT.GTVp.wavelet-LHH_glcm_Idn:
    {weight: 0.0288325239459681, centre: 0.839153268612681, scale: 0.0628477818866471}
  CT.GTVp.wavelet-LHH_gldm_LargeDependenceLowGrayLevelEmphasis:
    {weight: -0.0114590229964386, centre: 7.3060056617103, scale: 13.7193649064934}
  CT.GTVp.wavelet-HLL_firstorder_Minimum:
    {weight: -0.190316324813374, centre: -424.686155898086, scale: 321.661575375814}
  CT.GTVp.wavelet-HLL_firstorder_Skewness:
    {weight: 0.0908478607311775, centre: -0.000526796129496757, scale: 0.524537542643689}
  CT.GTVp.wavelet-HLL_glcm_Idm:
    {weight: -0.291896856493313, centre: 0.201614650747201, scale: 0.113791502290637}
  CT.GTVp.wavelet-HLL_glcm_Imc2:
    {weight: -0.133373987614751, centre: 0.934791753204707, scale: 0.0982073453691879}
  CT.GTVp.wavelet-HLL_glcm_MCC:
    {weight: -0.320726676888772, centre: 0.835266341928585, scale: 0.176035611262795}
  CT.GTVp.wavelet-HLL_glrlm_RunPercentage:
    {weight: 0.0678020202250553, centre: 0.951275178129835, scale: 0.0430433601980578}
  CT.GTVp.wavelet-HLL_glszm_ZonePercentage:
    {weight: 0.24490646727472, centre: 0.608737272901017, scale: 0.239438730344226}
  CT.GTVp.wavelet-HLL_gldm_LargeDependenceHighGrayLevelEmphasis:
    {weight: 0.0247461330949877, centre: 2391.54941595204, scale: 4625.84915422606}
  CT.GTVp.wavelet-HLL_ngtdm_Busyness:
    {weight: -0.0726271472522666, centre: 0.17992772423751, scale: 0.448415787221564}
  CT.GTVp.wavelet-HLH_glcm_MCC:
    {weight: -0.771816508162343, centre: 0.58740998492222, scale: 0.28678924145711}
  CT.GTVp.wavelet-HLH_glrlm_LongRunLowGrayLevelEmphasis:
    {weight: -0.0225155571183759, centre: 0.366884908094129, scale: 0.433563802287056}
  CT.GTVp.wavelet-HLH_glszm_GrayLevelNonUniformity:
    {weight: 0.0934879434396486, centre: 6.99100388993043, scale: 42.0127779843458}
  CT.GTVp.wavelet-HLH_glszm_HighGrayLevelZoneEmphasis:
    {weight: 0.204527682303168, centre: 50.3370986100723, scale: 106.179491063673}
  CT.GTVp.wavelet-HLH_ngtdm_Busyness:
    {weight: -0.00547537424558629, centre: 3.8291939391364, scale: 23.4650468424966}
  CT.GTVp.wavelet-HLH_ngtdm_Complexity:
    {weight: 0.00388506234392766, centre: 138.660430036861, scale: 499.86934465783}
  CT.GTVp.wavelet-HHL_glcm_Idm:
    {weight: -0.00269174113345896, centre: 0.376498331773955, scale: 0.179260232329723}
  CT.GTVp.wavelet-HHL_glcm_Idn:
    {weight: -0.123264082150788, centre: 0.833380365926702, scale: 0.0552948971345068}
  CT.GTVp.wavelet-HHL_glcm_MCC:
    {weight: -0.0807026664680758, centre: 0.651991177314885, scale: 0.251818942993973}
  CT.GTVp.wavelet-HHL_glszm_ZonePercentage:
    {weight: 0.0798465345701892, centre: 0.414427224433752, scale: 0.280546015429256}
  CT.GTVp.wavelet-HHL_gldm_LargeDependenceHighGrayLevelEmphasis:
    {weight: -0.0140563721988346, centre: 814.934484111961, scale: 1176.07106826099}
  CT.GTVp.wavelet-HHL_gldm_LargeDependenceLowGrayLevelEmphasis:
    {weight: -0.0168044017510144, centre: 2.18001682647029, scale: 4.18951301738884}
  CT.GTVp.wavelet-HHL_ngtdm_Busyness:
    {weight: -0.0460661987258449, centre: 0.999188642851737, scale: 3.82713987471433}
  CT.GTVp.wavelet-HHH_firstorder_Maximum:
    {weight: 0.0536578164917528, centre: 62.0888118037247, scale: 72.8416895783211}
  CT.GTVp.wavelet-HHH_firstorder_Minimum:
    {weight: -0.0222729584176839, centre: -65.0386665120162, scale: 76.3913205762977}
  CT.GTVp.wavelet-HHH_firstorder_Range:
    {weight: 0.088915774833119, centre: 127.127478315741, scale: 146.184770580676}
  CT.GTVp.wavelet-HHH_glcm_Idn:
    {weight: 0.0118278656616639, centre: 0.83915326677567, scale: 0.0467629807461281}
  CT.GTVp.wavelet-HHH_ngtdm_Busyness:
    {weight: 0.0403486404547816, centre: 26.5135651038959, scale: 156.722589852002}
  CT.GTVp.wavelet-HHH_ngtdm_Complexity:
    {weight: -0.0364379289374178, centre: 55.3539241302434, scale: 210.196901076919}
  CT.GTVp.wavelet-LLL_firstorder_MeanAbsoluteDeviation:
    {weight: -0.320167275350278, centre: 337.289304965286, scale: 194.252003485101}
  CT.GTVp.wavelet-LLL_firstorder_Range:
    {weight: -0.113442070621249, centre: 1641.70820020844, scale: 1005.15452074167}
  CT.GTVp.wavelet-LLL_firstorder_Skewness:
    {weight: 0.165673283578871, centre: 0.171684573328804, scale: 0.519690353264969}
  CT.GTVp.wavelet-LLL_glcm_ClusterShade:
    {weight: 0.218784921400906, centre: 1779.01376377123, scale: 77260.8070626556}
  CT.GTVp.wavelet-LLL_glcm_Imc2:
    {weight: -0.022135467310959, centre: 0.982485416732514, scale: 0.0418933683395118}
  CT.GTVp.wavelet-LLL_glcm_MCC:
    {weight: 0.144714837582992, centre: 0.935188150912062, scale: 0.0977923370456749}
  CT.GTVp.wavelet-LLL_glrlm_GrayLevelNonUniformity:
    {weight: 0.0226779293036822, centre: 15.1967028993753, scale: 239.845186742671}
  CT.GTVp.wavelet-LLL_glszm_HighGrayLevelZoneEmphasis:
    {weight: -0.0946049986253382, centre: 1679.47652786251, scale: 2240.3953243028}
  CT.GTVp.wavelet-LLL_ngtdm_Complexity:
    {weight: -0.553856798230409, centre: 16744.3277476461, scale: 38835.0453214121}
  CT.GTVp.log-sigma-1-0-mm-3D_firstorder_Kurtosis:
    {weight: 0.0967059569221344, centre: 2.60444531967315, scale: 0.919215936886577}
  CT.GTVp.log-sigma-1-0-mm-3D_glcm_Idn:
    {weight: 0.245790018427983, centre: 0.828095012643292, scale: 0.0569604485480016}
  CT.GTVp.log-sigma-1-0-mm-3D_glcm_Imc2:
    {weight: 0.0200433812880528, centre: 0.893588508036121, scale: 0.117679542656322}
  CT.GTVp.log-sigma-1-0-mm-3D_glcm_InverseVariance:
    {weight: 0.0228618632296312, centre: 0.27755591252483, scale: 0.114907536140961}
  CT.GTVp.log-sigma-1-0-mm-3D_glszm_GrayLevelNonUniformity:
    {weight: -0.00776539631229905, centre: 7.319086670893, scale: 26.2584808170319}
  CT.GTVp.log-sigma-2-0-mm-3D_firstorder_10Percentile:
    {weight: -0.154346340007377, centre: -223.889191062608, scale: 148.006820088369}
  CT.GTVp.log-sigma-2-0-mm-3D_firstorder_Range:
    {weight: 0.261687850680756, centre: 316.741486632431, scale: 226.837980171985}
  CT.GTVp.log-sigma-2-0-mm-3D_glszm_GrayLevelNonUniformity:
    {weight: -0.102201560630937, centre: 5.96319455867268, scale: 15.507496289073}
  CT.GTVp.log-sigma-2-0-mm-3D_gldm_LargeDependenceEmphasis:
    {weight: -0.0812866999115881, centre: 14.3118711917375, scale: 19.7063526810104}
  CT.GTVp.log-sigma-2-0-mm-3D_gldm_LargeDependenceLowGrayLevelEmphasis:
    {weight: -0.0334717699051788, centre: 2.57993489211729, scale: 7.32457323922619}
  CT.GTVp.log-sigma-2-0-mm-3D_ngtdm_Strength:
    {weight: 0.0553794334927467, centre: 4.93991794659278, scale: 4.5650676064992}
  CT.GTVp.log-sigma-3-0-mm-3D_firstorder_Kurtosis:
    {weight: 0.0895916423219506, centre: 2.47244730396405, scale: 0.748185075055456}
  CT.GTVp.log-sigma-3-0-mm-3D_firstorder_Minimum:
    {weight: -0.0697290189085846, centre: -168.133364538691, scale: 176.84613244276}
  CT.GTVp.log-sigma-3-0-mm-3D_firstorder_Range:
    {weight: 0.0934547818003782, centre: 234.896625352095, scale: 197.14123756225}
  CT.GTVp.log-sigma-3-0-mm-3D_glrlm_RunPercentage:
    {weight: 0.572078648433868, centre: 0.861033370497668, scale: 0.0785738589727027}
  CT.GTVp.log-sigma-3-0-mm-3D_glszm_HighGrayLevelZoneEmphasis:
    {weight: 0.0840259093701383, centre: 66.4673495697291, scale: 101.352649943229}
  CT.GTVp.log-sigma-3-0-mm-3D_gldm_LargeDependenceHighGrayLevelEmphasis:
    {weight: 0.0303802743257958, centre: 932.024300994276, scale: 2505.58080735302}
  CT.GTVp.log-sigma-3-0-mm-3D_gldm_LargeDependenceLowGrayLevelEmphasis:
    {weight: -0.111188017103723, centre: 8.56671324375893, scale: 17.1378232813439}
  CT.GTVp.log-sigma-3-0-mm-3D_ngtdm_Strength:
    {weight: 0.0239853578889878, centre: 3.59164478138746, scale: 3.76151457617483}
  CT.GTVp.log-sigma-4-0-mm-3D_glcm_ClusterShade:
    {weight: 0.168460652624812, centre: -0.937455548481967, scale: 161.634937806599}
  CT.GTVp.log-sigma-4-0-mm-3D_glcm_ClusterTendency:
    {weight: 0.00154100560234548, centre: 15.7862819334656, scale: 28.4452343986707}
  CT.GTVp.log-sigma-5-0-mm-3D_firstorder_10Percentile:
    {weight: -0.71625834925905, centre: -13.4223526905013, scale: 134.061783373339}
  CT.GTVp.log-sigma-5-0-mm-3D_firstorder_Minimum:
    {weight: -0.0515843912959544, centre: -43.6610790297591, scale: 152.371522391437}
  CT.GTVp.log-sigma-5-0-mm-3D_firstorder_Skewness:
    {weight: -0.0805129075005833, centre: -0.000350755263972618, scale: 0.593365404098006}
  CT.GTVp.log-sigma-5-0-mm-3D_glcm_Imc1:
    {weight: 0.227821292579785, centre: -0.400277089041911, scale: 0.225351128657319}
  CT.GTVp.log-sigma-5-0-mm-3D_glszm_GrayLevelNonUniformity:
    {weight: 0.121417121260594, centre: 2.46659628068157, scale: 4.62228675374467}
  CT.GTVp.log-sigma-5-0-mm-3D_glszm_HighGrayLevelZoneEmphasis:
    {weight: 0.0966230811227886, centre: 38.7220086533018, scale: 69.620356828202}
  CT.GTVp.log-sigma-5-0-mm-3D_glszm_ZonePercentage:
    {weight: -0.0497833752272054, centre: 0.173627833407333, scale: 0.182828405056606}
  CT.GTVp.log-sigma-5-0-mm-3D_ngtdm_Strength:
    {weight: -0.0883237468334357, centre: 2.68642425288618, scale: 3.52724358824632}
  CT.GTVp.square_firstorder_Kurtosis:
    {weight: -0.0243633556271177, centre: 3.76227629152384, scale: 6.79752153802695}
  CT.GTVp.square_firstorder_Range:
    {weight: -0.127768313018763, centre: 461.948154099306, scale: 304.053308569097}
  CT.GTVp.square_glrlm_RunVariance:
    {weight: 0.27460796963187, centre: 0.62361292080718, scale: 5.19653551862926}
  CT.GTVp.square_ngtdm_Busyness:
    {weight: -0.055602874791512, centre: 1.54097845303157, scale: 7.89508565266128}
  CT.GTVp.squareroot_firstorder_Kurtosis:
    {weight: 0.0484948657185119, centre: 3.20670872205314, scale: 2.34490294940355}
  CT.GTVp.squareroot_glcm_ClusterTendency:
    {weight: -0.223830914514192, centre: 292.518503145365, scale: 495.704382650404}
  CT.GTVp.squareroot_glcm_Imc2:
    {weight: -0.00528140647326927, centre: 0.942713314151125, scale: 0.0922075754691106}
  CT.GTVp.logarithm_firstorder_Kurtosis:
    {weight: -0.0644189262098242, centre: 7.48359383162801, scale: 17.3339067640607}
  CT.GTVp.logarithm_firstorder_MeanAbsoluteDeviation:
    {weight: -0.15562443225206, centre: 238.2866128178, scale: 304.546969089272}
  CT.GTVp.logarithm_glrlm_ShortRunLowGrayLevelEmphasis:
    {weight: -0.0583931564051834, centre: 0.170864382521978, scale: 0.140041131042123}
  CT.GTVp.logarithm_gldm_LargeDependenceHighGrayLevelEmphasis:
    {weight: -0.0245770617738754, centre: 3014.55613467781, scale: 11317.4026411787}
  CT.GTVp.logarithm_gldm_LargeDependenceLowGrayLevelEmphasis:
    {weight: 0.156375979924503, centre: 4.75777191518773, scale: 16.2299261032041}
  CT.GTVp.logarithm_ngtdm_Strength:
    {weight: 0.11770637981523, centre: 32.3192428534787, scale: 43.1049130143606}
  CT.GTVp.exponential_firstorder_Kurtosis:
    {weight: 0.0867831787262248, centre: 15.9135066437911, scale: 200.035390263649}
  CT.GTVp.exponential_firstorder_Maximum:
    {weight: -0.248897772572093, centre: 44.1504587926251, scale: 258.896180710569}
  CT.GTVp.exponential_firstorder_Range:
    {weight: -0.00323077524833709, centre: 44.0999254179567, scale: 258.81614527587}
  CT.GTVp.exponential_firstorder_Skewness:
    {weight: -0.0685163796324264, centre: 1.9949716274023, scale: 2.51387923162923}
  CT.GTVp.exponential_glcm_Imc2:
    {weight: -0.0795607382125114, centre: 0.0221245059303903, scale: 0.119002497107784}
  CT.GTVp.exponential_glrlm_GrayLevelNonUniformity:
    {weight: -0.0626148581736983, centre: 95.0369787443563, scale: 307.719060615686}
  CT.GTVp.exponential_glszm_GrayLevelNonUniformity:
    {weight: 0.074217100858212, centre: 1.03968547509229, scale: 0.8919178978082}
  CT.GTVp.gradient_firstorder_MeanAbsoluteDeviation:
    {weight: -0.250384919388885, centre: 71.6449906913213, scale: 45.5026426250044}
  CT.GTVp.gradient_firstorder_Skewness:
    {weight: -0.0997499670336052, centre: -0.0164704108375932, scale: 0.634563242259081}
  CT.GTVp.gradient_glcm_Imc2:
    {weight: 0.39379127884576, centre: 0.87234311388228, scale: 0.131233853670978}
  CT.GTVp.gradient_gldm_LargeDependenceLowGrayLevelEmphasis:
    {weight: 0.262909343594833, centre: 2.53215170820873, scale: 14.1420509290784}
  CT.GTVp.gradient_ngtdm_Strength:
    {weight: -0.010831688615256, centre: 6.87212447859788, scale: 9.03189735584854}
  CT.GTVp.lbp-3D-m1_firstorder_MeanAbsoluteDeviation:
    {weight: 0.200971540297724, centre: 2.31137977125442, scale: 0.85057080409688}
  CT.GTVp.lbp-3D-m1_glrlm_GrayLevelNonUniformity:
    {weight: -0.0249046312813485, centre: 95.280905947889, scale: 308.034221182011}
  CT.GTVp.lbp-3D-m2_firstorder_10Percentile:
    {weight: -0.0280112457866059, centre: 4.77979162718313, scale: 2.13330472072999}
  CT.GTVp.lbp-3D-m2_firstorder_Maximum:
    {weight: 0.157528750339702, centre: 15.4753001837531, scale: 3.70744729642204}
  CT.GTVp.lbp-3D-m2_firstorder_Range:
    {weight: 0.131522757366064, centre: 14.632656728632, scale: 4.16909178778171}
  CT.GTVp.lbp-3D-m2_glrlm_GrayLevelNonUniformity:
    {weight: -0.000226496440484078, centre: 95.280905947889, scale: 308.034221182011}
  CT.GTVp.lbp-3D-k_firstorder_Maximum:
    {weight: -0.243654082287925, centre: 0.591854798453897, scale: 1.03128285617001}
  CT.GTVp.lbp-3D-k_firstorder_MeanAbsoluteDeviation:
    {weight: -0.163673265655013, centre: 0.29858578795476, scale: 0.118133947735494}
  CT.GTVp.lbp-3D-k_firstorder_Skewness:
    {weight: 0.19766624371832, centre: 1.11153678874792, scale: 0.702407110785478}
  CT.GTVp.lbp-3D-k_glcm_ClusterProminence:
    {weight: -0.0219231022634279, centre: 0.0886122910669068, scale: 0.121322173797226}
  CT.GTVp.lbp-3D-k_glrlm_RunVariance:
    {weight: -0.0843540575236232, centre: 1.91740426457907, scale: 4.83760178279022}
  CT.GTVp.lbp-3D-k_glszm_GrayLevelNonUniformity:
    {weight: -0.0936106689665376, centre: 5.36182925656315, scale: 33.0961680193019}
  CT.GTVp.lbp-3D-k_ngtdm_Busyness:
    {weight: 0.0118358191746558, centre: 83.244948169711, scale: 4034.08207578451}
protocol:
  name: integral-radiomics
  description: The authors' pyradiomics settings
  image: CT
  unit: HU
  undefinedValues: pyradiomics
  featureClass:
    firstorder: [10Percentile, Kurtosis, Maximum, Mean, MeanAbsoluteDeviation, Minimum, Range, Skewness]
    glcm: [ClusterProminence, ClusterShade, ClusterTendency, Idm, Idn, Imc1, Imc2, InverseVariance,
      MCC]
    gldm: [DependenceNonUniformityNormalized, LargeDependenceEmphasis, LargeDependenceHighGrayLevelEmphasis,
      LargeDependenceLowGrayLevelEmphasis]
    glrlm: [GrayLevelNonUniformity, LongRunLowGrayLevelEmphasis, RunPercentage, RunVariance, ShortRunLowGrayLevelEmphasis]
    glszm: [GrayLevelNonUniformity, HighGrayLevelZoneEmphasis, ZonePercentage]
    ngtdm: [Busyness, Complexity, Strength]
    shape: [Elongation, Flatness, LeastAxisLength, Sphericity]
  imageType:
    Exponential: {}
    Gradient: {}
    LBP3D: {}
    LoG:
      sigma: [1.0, 2.0, 3.0, 4.0, 5.0]
    Logarithm: {}
    Original: {}
    Square: {}
    SquareRoot: {}
    Wavelet: {}
  setting:
    binWidth: 25
    interpolator: sitkLinear
    padDistance: 10
    resampledPixelSpacing: [1, 1, 1]
    voxelArrayShift: 1000
card:
  title: INTEGRAL-Radiomics
  site: lung nodule
  question: malignancy
  summary: >-
    The probability that a nodule found at screening is cancer, by a lasso logistic model of 134 CT
    features and 8 clinical values. Contributions are relative to the authors' mean nodule.
  population: >-
    Nodules of current and former smokers in low-dose CT screening studies. Their mean age was 63,
    and they had smoked 26 cigarettes a day for 41 years.
  event: malignancy
  data: >-
    Warkentin et al., Thorax 2024. The paper was not consulted: the weights and the extraction
    settings were taken from the authors' public implementation, mattwarkentin/INTEGRAL-Radiomics,
    and reproduce its result for an example.
  licence: The authors' model is under the MIT licence. The LIDC-IDRI test data are CC BY 3.0.
  limits:
    - It was developed for screening, and has no term for a patient who never smoked.
    - >-
      A feature that is undefined, as in a small nodule with one grey level, gets the constant that
      pyradiomics gave the authors.
    - >-
      Its filters read about 10 mm around the nodule, and four are scaled by the largest absolute
      value there. Give it the whole scan, or a crop with at least 15 mm on every side.
    - >-
      Texture depends on the scanner, its kernel, contrast agent and slice thickness. The features'
      training ranges are not published, so an unusual texture gives no warning.
    - >-
      Its features are pyradiomics' for a floating-point image. pyradiomics truncates a resampled
      integer image, which moved the log odds of 15 small nodules by a median of 0.04 and at most 0.25.
    - The valid ranges of the clinical values and of the shortest axis are this project's choice.
