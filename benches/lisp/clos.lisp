;;;; Generic functions and slots: an evaluator for expression trees.

(defclass literal () ((value :initarg :value :reader value)))
(defclass input () ())
(defclass binary () ((left :initarg :left :reader left) (right :initarg :right :reader right)))
(defclass sum (binary) ())
(defclass product (binary) ())

(defgeneric evaluate (expression x)
  (:method ((expression literal) x) (value expression))
  (:method ((expression input) x) x)
  (:method ((expression sum) x) (+ (evaluate (left expression) x) (evaluate (right expression) x)))
  (:method ((expression product) x) (* (evaluate (left expression) x) (evaluate (right expression) x)))
  (:method :around ((expression product) x) (mod (call-next-method) 65521)))

(defun expression (depth seed)
  (cond ((plusp depth)
         (make-instance (if (zerop (mod seed 3)) 'product 'sum)
                        :left (expression (1- depth) (+ (* 5 seed) 1))
                        :right (expression (1- depth) (+ (* 7 seed) 2))))
        ((evenp seed) (make-instance 'input))
        (t (make-instance 'literal :value (mod seed 100)))))

(let ((expression (expression 9 1)))
  (format t "~D~%" (loop for x below 60000 sum (evaluate expression x))))
