"""A small member of each family in timm, on a small image unless its size is fixed."""

import timm
import torch

from zoo.case import Case

_NAMES = """
beit_base_patch16_224 halonet26t botnet26t_256 lambda_resnet26t repvgg_a0 mobileone_s0 gcresnext26ts
cait_xxs24_224 coat_tiny convit_tiny convmixer_1024_20_ks9_p14 convnext_atto convnextv2_atto
cpubone_nano crossvit_tiny_240 csatv2 darknet17 cspresnet50 cspnext_tiny davit_tiny
deit_tiny_distilled_patch16_224 densenet121 dla34 dpn48b edgenext_xx_small efficientformer_l1
efficientformerv2_s0 tf_efficientnet_b0 efficientnet_cc_b0_4e mixnet_s efficientvim_m1
efficientvit_b0 efficientvit_m0 emo_1m eva02_tiny_patch14_224 vit_small_patch16_dinov3 fasternet_t0
fastvit_t8 focalnet_tiny_srf gcvit_xxtiny ghostnetv2_100 hardcorenas_a hgnetv2_b0 hiera_tiny_224
hieradet_small hrnet_w18_small iformer_t inception_next_atto inception_resnet_v2 inception_v3
inception_v4 lcnetv2_small levit_128s lowformer_b0 mambaout_femto maxvit_pico_rw_256
coatnet_nano_rw_224 caformer_s18 poolformer_s12 gmlp_ti16_224 resmlp_12_224 mixer_s32_224
mobilenetv3_small_050 mobilenetv4_conv_small mobilevit_xxs mobilevitv2_050 mvitv2_tiny
naflexvit_base_patch16_gap nasnetalarge nest_tiny nextvit_small nf_resnet26 dm_nfnet_f0 pit_ti_224
pnasnet5large pvt_v2_b0 qwen3_vit_88m rdnet_tiny regnety_002 repghostnet_050 repvit_m0_9
res2net50_26w_4s resnest14d resnet18d ecaresnet26t resnetv2_50x1_bit rexnet_100 selecsls42
legacy_seresnet18 sequencer2d_s shvit_s1 skresnet18 starnet_s050 swiftformer_xs
swin_tiny_patch4_window7_224 swinv2_tiny_window8_256 swinv2_cr_tiny_224 tiny_vit_5m_224 tinynext_t
tnt_s_patch16_224 tresnet_m twins_svt_small vgg11 visformer_tiny vit_tiny_patch16_224
vit_tiny_r_s16_p8_224 vit_relpos_small_patch16_224 samvit_base_patch16_224 vitamin_small_224
volo_d1_224 ese_vovnet19b_dw legacy_xception xception41 xcit_nano_12_p16_224
"""
NAMES = _NAMES.split()


def build(name):
    model = timm.create_model(name)
    settings = model.pretrained_cfg
    is_free = not settings.get("fixed_input_size")
    size = settings.get("min_input_size", (3, 128, 128)) if is_free else settings["input_size"]
    return Case(model, lambda: (torch.randn(1, *size),), lambda: (torch.randn(2, *size),))
