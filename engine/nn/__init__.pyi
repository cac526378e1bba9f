from .agnn_conv import AGNNConv as AGNNConv
from .gat_conv import GATConv as GATConv
from .gatv2_conv import GATv2Conv as GATv2Conv
from .transformer_conv import TransformerConv as TransformerConv
