"""A grove's slow stage: many weak effects, summed by boosted trees and by a linear model."""
