module Clock

using Shapes

"How far the tip of the minute hand moves."
sweep(hand, minutes) = arc(hand, 360 * minutes / 60)

end
