//! The Llama architecture, with its weights rounded to 8 bits as they are loaded. On a CPU that is several times as fast
//! as 16 bits, because candle picks vector instructions for 8-bit products at run time.

use std::path::Path;

use candle_core::quantized::{GgmlDType, QMatMul, QStorage, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{D, DType, Device::Cpu, Result, Tensor};
use candle_nn::kv_cache::KvCache;
use candle_nn::{RmsNorm, ops, rotary_emb};
use rayon::prelude::*;
use serde::Deserialize;

use super::{CONFIG, Outcome, WEIGHTS};

/// The cache of keys and values grows by this many positions at a time.
const CACHE_STEP: usize = 512;
/// Rounding a matrix in pieces this small reuses memory, which is far quicker than asking the system for more.
const BYTES_AT_ONCE: usize = 32 << 10;

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    max_position_embeddings: usize,
    rms_norm_eps: f64,
    rope_theta: f32,
    rope_scaling: Option<serde_json::Value>,
    #[serde(default)]
    tie_word_embeddings: bool,
}

pub struct Llama {
    config: Config,
    embeddings: Tensor,
    layers: Vec<Layer>,
    norm: RmsNorm,
    head: QMatMul,
    /// How many tokens have been read.
    position: usize,
}

struct Layer {
    attention_norm: RmsNorm,
    query: QMatMul,
    key: QMatMul,
    value: QMatMul,
    output: QMatMul,
    cache: KvCache,
    mlp_norm: RmsNorm,
    gate: QMatMul,
    up: QMatMul,
    down: QMatMul,
}

/// What every layer needs to know about where the new tokens stand.
struct Positions {
    cos: Tensor,
    sin: Tensor,
    /// Hides from each token those after it.
    mask: Tensor,
}

impl Llama {
    /// `go_on` is asked before each layer.
    pub fn load(folder: &Path, go_on: &(dyn Fn() -> Outcome<()> + Sync)) -> Outcome<Self> {
        let config = std::fs::read(folder.join(CONFIG)).map_err(|error| format!("{CONFIG}: {error}"))?;
        let config: Config = serde_json::from_slice(&config).map_err(|error| format!("{CONFIG}: {error}"))?;
        if config.model_type != "llama" || config.rope_scaling.is_some() {
            return Err("it is not a Llama model without RoPE scaling".into());
        }
        // SAFETY: the file is only read, and a download never writes to a file that has this name.
        let weights = unsafe { MmapedSafetensors::new(folder.join(WEIGHTS))? };
        let stored = |name: &str| weights.load(&format!("{name}.weight"), &Cpu);
        let matrix = |name: &str| rounded(&weights, &format!("{name}.weight"));
        let norm = |name: &str| Result::Ok(RmsNorm::new(stored(name)?.to_dtype(DType::F32)?, config.rms_norm_eps));
        let layer = |index| {
            go_on()?;
            let part = |name| format!("model.layers.{index}.{name}");
            Ok(Layer {
                attention_norm: norm(&part("input_layernorm"))?,
                query: matrix(&part("self_attn.q_proj"))?,
                key: matrix(&part("self_attn.k_proj"))?,
                value: matrix(&part("self_attn.v_proj"))?,
                output: matrix(&part("self_attn.o_proj"))?,
                cache: KvCache::new(2, CACHE_STEP),
                mlp_norm: norm(&part("post_attention_layernorm"))?,
                gate: matrix(&part("mlp.gate_proj"))?,
                up: matrix(&part("mlp.up_proj"))?,
                down: matrix(&part("mlp.down_proj"))?,
            })
        };
        Ok(Self {
            layers: (0..config.num_hidden_layers).into_par_iter().map(layer).collect::<Outcome<_>>()?,
            embeddings: stored("model.embed_tokens")?,
            norm: norm("model.norm")?,
            head: matrix(if config.tie_word_embeddings { "model.embed_tokens" } else { "lm_head" })?,
            position: 0,
            config,
        })
    }

    pub fn window(&self) -> usize {
        self.config.max_position_embeddings
    }

    /// Reads `tokens`, after all that it has read before, and gives the likeliest next one.
    pub fn predict(&mut self, tokens: &[u32]) -> Result<u32> {
        let positions = self.advance(tokens.len())?;
        let mut x = self.embeddings.embedding(&Tensor::new(tokens, &Cpu)?)?.to_dtype(DType::F32)?;
        for layer in &mut self.layers {
            x = (layer.attend(&x, &positions, &self.config)? + x)?;
            x = (layer.feed_forward(&x)? + x)?;
        }
        let last = x.narrow(0, tokens.len() - 1, 1)?.force_contiguous()?;
        last.apply(&self.norm)?.apply(&self.head)?.squeeze(0)?.argmax(D::Minus1)?.to_scalar()
    }

    fn advance(&mut self, count: usize) -> Result<Positions> {
        let new = self.position..self.position + count;
        self.position = new.end;
        let pairs = self.config.hidden_size / self.config.num_attention_heads / 2;
        let angle = |at: usize, pair: usize| at as f32 / self.config.rope_theta.powf(pair as f32 / pairs as f32);
        let angles = new.clone().flat_map(|at| (0..pairs).map(move |pair| angle(at, pair)));
        let angles = Tensor::from_vec(angles.collect(), (count, pairs), &Cpu)?;
        let end = new.end;
        let mask = new.flat_map(|at| (0..end).map(move |other| if other > at { f32::NEG_INFINITY } else { 0.0 }));
        Ok(Positions {
            cos: angles.cos()?,
            sin: angles.sin()?,
            mask: Tensor::from_vec(mask.collect(), (count, end), &Cpu)?,
        })
    }
}

fn rounded(weights: &MmapedSafetensors, name: &str) -> Result<QMatMul> {
    let stored = weights.get(name)?;
    let kind = DType::try_from(stored.dtype())?;
    let mut blocks = Vec::with_capacity(stored.data().len());
    for piece in stored.data().chunks(BYTES_AT_ONCE) {
        let piece = Tensor::from_raw_buffer(piece, kind, &[piece.len() / kind.size_in_bytes()], &Cpu)?;
        blocks.extend_from_slice(&QTensor::quantize(&piece, GgmlDType::Q8_0)?.data()?);
    }
    let storage = QStorage::from_data(blocks.as_slice().into(), &Cpu, GgmlDType::Q8_0)?;
    QMatMul::from_qtensor(QTensor::new(storage, stored.shape())?)
}

impl Layer {
    fn attend(&mut self, x: &Tensor, positions: &Positions, config: &Config) -> Result<Tensor> {
        let (count, heads, groups) = (x.dim(0)?, config.num_attention_heads, config.num_key_value_heads);
        let size = config.hidden_size / heads;
        let x = x.apply(&self.attention_norm)?;
        let by_head = |matrix, heads| x.apply(matrix)?.reshape((1, count, heads, size))?.transpose(1, 2)?.contiguous();
        let rotate = |x: Tensor| rotary_emb::rope(&x, &positions.cos, &positions.sin);
        let (keys, values) =
            self.cache.append(&rotate(by_head(&self.key, groups)?)?, &by_head(&self.value, groups)?)?;
        // Heads that share their keys are stacked, so that the keys need not be copied for each.
        let stacked = (1, groups, heads / groups * count, ());
        let queries = (rotate(by_head(&self.query, heads)?)? / (size as f64).sqrt())?.reshape(stacked)?;
        let scores = queries.matmul(&keys.t()?)?.reshape((heads, count, ()))?.broadcast_add(&positions.mask)?;
        let mixed = ops::softmax_last_dim(&scores)?.reshape(stacked)?.matmul(&values)?;
        mixed.reshape((heads, count, size))?.transpose(0, 1)?.reshape((count, ()))?.apply(&self.output)
    }

    fn feed_forward(&self, x: &Tensor) -> Result<Tensor> {
        let x = x.apply(&self.mlp_norm)?;
        (x.apply(&self.gate)?.silu()? * x.apply(&self.up)?)?.apply(&self.down)
    }
}
